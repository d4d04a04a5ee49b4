"""The metadata that several DeltaFiles hold between them, to edit before a resume or a replay."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from domain.model.deltafile import DeltaFile
from domain.model.flow import DeltaFileFlowState, FlowType

_Pairs = set[tuple[str, str]]


@dataclass(frozen=True)
class KeyValues:
    key: str
    values: list[str]


@dataclass(frozen=True)
class ActionKeyValues:
    flow: str
    flow_type: FlowType
    action: str
    key_vals: list[KeyValues]


def source_metadata(files: Iterable[DeltaFile]) -> list[KeyValues]:
    return _union({pair for file in files for pair in file.metadata(file.flows[0]).items()})


def error_metadata(files: Iterable[DeltaFile]) -> list[ActionKeyValues]:
    by_action: defaultdict[tuple[str, FlowType, str], _Pairs] = defaultdict(set)
    for file in files:
        for flow in file.flows_in(DeltaFileFlowState.ERROR):
            by_action[flow.name, flow.type, flow.actions[-1].name].update(
                file.metadata(flow).items()
            )
    return [ActionKeyValues(*action, _union(by_action[action])) for action in sorted(by_action)]


def _union(pairs: _Pairs) -> list[KeyValues]:
    by_key = groupby(sorted(pairs), key=lambda pair: pair[0])
    return [KeyValues(key, [value for _, value in each]) for key, each in by_key]

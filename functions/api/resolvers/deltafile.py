"""Reading one DeltaFile."""

from dataclasses import dataclass
from typing import Any

import msgspec

from domain import VERSION
from domain.engine.updates import load
from domain.model.deltafile import DeltaFile
from domain.model.flow import DeltaFileFlow
from domain.rules.replay import source_metadata
from functions.api.binding import field, query
from functions.api.call import Call


@query("version")
def version(call: Call) -> str:
    return VERSION


@query("deltaFile")
def delta_file(call: Call, did: str) -> DeltaFile:
    return load(call.wiring, did)


@query("rawDeltaFile")
def raw_delta_file(call: Call, did: str, pretty: bool = True) -> str:
    file = load(call.wiring, did)
    raw = _with_defaults(file) | {"stage": file.stage, "version": file.storage.version}
    del raw["storage"]
    return msgspec.json.format(msgspec.json.encode(raw), indent=2 if pretty else -1).decode()


@query("pendingAnnotations")
def pending_annotations(call: Call, did: str) -> list[str]:
    return load(call.wiring, did).pending_annotations


@query("replaySourceMetadata")
def replay_source_metadata(call: Call, did: str) -> list[dict[str, str]]:
    metadata = source_metadata(load(call.wiring, did))
    return [{"key": key, "value": value} for key, value in metadata.items()]


@dataclass(frozen=True)
class _FlowOf:
    """A flow with the fields that only its DeltaFile can work out."""

    file: DeltaFile
    flow: DeltaFileFlow

    def __getattr__(self, name: str) -> Any:
        return getattr(self.flow, name)

    @property
    def id(self) -> str:
        return self.file.flow_id(self.flow)

    @property
    def pending_annotations(self) -> list[str]:
        return self.file.annotations_awaited_by(self.flow)

    @property
    def input(self) -> dict[str, Any]:
        return {
            "metadata": self.file.input_metadata(self.flow),
            "content": self.file.input_content(self.flow),
            "topics": self.flow.topics,
            "ancestor_ids": self.flow.ancestor_ids,
        }


@field("DeltaFile", "flows")
def flows(file: DeltaFile, call: Call) -> list[_FlowOf]:
    return [_FlowOf(file, flow) for flow in file.flows]


def _with_defaults(value: Any) -> Any:
    """The stored form leaves defaults out, which a reader of the JSON should not have to know."""
    if isinstance(value, msgspec.Struct):
        names = zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True)
        return {wire: _with_defaults(getattr(value, name)) for wire, name in names}
    return [_with_defaults(item) for item in value] if isinstance(value, list) else value

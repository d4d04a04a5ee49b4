"""What a split makes of its parent and of each child."""

from datetime import datetime

from domain.configuration.configuration import Configuration
from domain.model.action import ActionState, ActionType
from domain.model.deltafile import ChildWatch, DeltaFile
from domain.model.flow import REPLAY_ACTION, DeltaFileFlow, DeltaFileFlowState
from domain.model.results import Child
from domain.rules.advance import advance
from domain.rules.loops import lineage_after
from domain.rules.record import complete, kept_messages


def split_child(
    parent: DeltaFile,
    origin: DeltaFileFlow,
    did: str,
    result: Child,
    configuration: Configuration,
    now: datetime,
) -> DeltaFile:
    flow = DeltaFileFlow(
        name=origin.name,
        type=origin.type,
        created=now,
        modified=now,
        depth=origin.depth,
        next_actions=list(origin.next_actions or []),
        test_mode_reason=origin.test_mode_reason,
    )
    for action in origin.actions:
        ran = action.state in (ActionState.COMPLETE, ActionState.INHERITED)
        if ran and action.name != REPLAY_ACTION:
            flow.add_action(action.name, action.type, ActionState.INHERITED, now)
    splitter = flow.add_action(
        origin.actions[-1].name, ActionType.TRANSFORM, ActionState.COMPLETE, now
    )
    complete(splitter, result, now)
    splitter.metadata = origin.split_metadata | result.metadata
    child = DeltaFile(
        did=did,
        name=result.name,
        data_source=parent.data_source,
        created=now,
        modified=now,
        flows=[flow],
        parent_dids=[parent.did],
        lineage=lineage_after([(parent, origin)]),
        ingress_bytes=parent.ingress_bytes,
        annotations=result.annotations,
        messages=kept_messages(result.messages, configuration),
    )
    advance(child, flow, configuration, now, running_inside=True)
    return child


def finish_split(file: DeltaFile, flow: DeltaFileFlow, now: datetime) -> None:
    """Every promised child exists. From now on the parent waits for them to be terminal."""
    settled = file.child_watch.settled if file.child_watch else len(file.child_dids)
    file.child_watch = ChildWatch(settled=settled, due=now)
    file.child_dids += file.promised_dids(flow)
    flow.actions[-1].move(ActionState.SPLIT, now)
    flow.move(DeltaFileFlowState.COMPLETE, now)
    flow.split, flow.split_metadata, flow.next_actions, file.modified = [], {}, [], now

"""Cancel and terminate: an operator's ways to stop a DeltaFile."""

from datetime import datetime

from domain.errors import Refused
from domain.model.action import ActionState
from domain.model.deltafile import DeltaFile, DeltaFileStage
from domain.model.flow import DeltaFileFlowState
from domain.rules.auto_resume import next_auto_resume
from domain.rules.fail import fail


def cancel(file: DeltaFile, now: datetime) -> None:
    if file.stage is not DeltaFileStage.IN_FLIGHT and not next_auto_resume(file):
        raise Refused(f"DeltaFile with did {file.did} is no longer active")
    _refuse_if_making_children(file)
    for flow in file.flows:
        if flow.state is DeltaFileFlowState.PENDING_ANNOTATIONS:
            file.expect_annotations(flow, [], now)
        elif not flow.finished or flow.state is DeltaFileFlowState.ERROR:
            action = flow.last_action
            if action and (action.pending or action.state is ActionState.ERROR):
                action.move(ActionState.CANCELLED, now)
                action.drop_auto_resume()
            flow.join = None
            flow.move(DeltaFileFlowState.CANCELLED, now)
    file.cancelled, file.modified = True, now


def terminate(file: DeltaFile, cause: str, context: str | None, now: datetime) -> None:
    """End every running, paused or joining flow in an error that can be resumed."""
    if file.stage is not DeltaFileStage.IN_FLIGHT:
        raise Refused(f"DeltaFile with did {file.did} is no longer active")
    _refuse_if_making_children(file)
    for flow in file.flows:
        if not flow.finished:
            fail(file, flow, cause, context, now, step="TERMINATED")
            flow.actions[-1].terminated = True


def _refuse_if_making_children(file: DeltaFile) -> None:
    if any(flow.making_children for flow in file.flows):
        raise Refused(
            f"DeltaFile with did {file.did} is already being split or joined; stop its children"
        )

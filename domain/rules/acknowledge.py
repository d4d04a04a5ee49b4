"""Acknowledge: an operator has seen a DeltaFile's errors, and wants nothing done about them."""

from datetime import datetime

from domain.errors import Refused
from domain.model.deltafile import DeltaFile, DeltaFileStage
from domain.model.flow import DeltaFileFlowState


def acknowledge(file: DeltaFile, reason: str | None, now: datetime) -> None:
    if file.stage is not DeltaFileStage.ERROR or not any(
        flow.unacknowledged_error for flow in file.flows
    ):
        raise Refused(f"DeltaFile with did {file.did} can no longer be acknowledged")
    for flow in file.flows_in(DeltaFileFlowState.ERROR):
        flow.error_acknowledged, flow.error_acknowledged_reason = now, reason
        flow.actions[-1].drop_auto_resume()
        flow.modified = now
    file.modified = now

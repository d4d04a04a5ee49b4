"""Puts an error on the schedule of the resume policy that covers it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from domain.configuration.policies import ResumePolicy
from domain.limits import RETRY_AFTER_SECONDS
from domain.model.deltafile import DeltaFile
from domain.model.flow import DeltaFileFlow
from domain.model.results import Errored


def open_to_policies(file: DeltaFile, flow: DeltaFileFlow) -> bool:
    """An error that no operator has made, acknowledged or recovered by a replay."""
    return flow.unacknowledged_error and not flow.actions[-1].terminated and not file.replayed


def schedule(
    file: DeltaFile,
    flow: DeltaFileFlow,
    policies: Iterable[ResumePolicy],
    now: datetime,
    at_least: timedelta = timedelta(),
) -> bool:
    """Whether a policy covered the flow's error. The highest priority wins."""
    action = flow.actions[-1]
    matching = [
        policy
        for policy in policies
        if policy.matches(
            cause=action.error_cause or "",
            data_source=file.data_source,
            action=action.name,
            attempt=action.attempt,
        )
    ]
    if not matching or not open_to_policies(file, flow):
        return False
    policy = min(matching, key=lambda policy: (-policy.priority, policy.name))
    action.next_auto_resume = now + max(policy.back_off.wait(action.attempt), at_least)
    action.next_auto_resume_reason = policy.name
    return True


def next_auto_resume(file: DeltaFile) -> datetime | None:
    if file.content_deleted:
        return None
    times = (flow.actions[-1].next_auto_resume for flow in file.flows if flow.unacknowledged_error)
    return min(filter(None, times), default=None)


def asked_wait(fault: Errored) -> timedelta:
    """The service's `Retry-After`, up to the limit."""
    return timedelta(seconds=min(max(0, fault.retry_after or 0), RETRY_AFTER_SECONDS))

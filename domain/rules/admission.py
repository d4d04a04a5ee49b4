"""The behaviour matrix: what a flow does with data, given its state, validity and plugins."""

from dataclasses import dataclass
from enum import Enum, auto

from domain.configuration.flows import Flow, FlowState


class Verdict(Enum):
    PROCESS = auto()
    QUEUE = auto()
    REJECT = auto()


@dataclass(frozen=True)
class Admission:
    verdict: Verdict
    reason: str = ""


def admit(flow: Flow, *, running_inside: bool = False) -> Admission:
    """Decide on data that arrives at the flow or waits there.

    `running_inside` is for data on its way from one action to the next, which a stop lets finish.
    """
    subject = f"The {flow.type.label} named {flow.name}"
    build = flow.build
    if flow.state is FlowState.STOPPED and not running_inside:
        return Admission(Verdict.REJECT, f"{subject} is not running")
    if flow.state is FlowState.PAUSED:
        return Admission(Verdict.QUEUE, f"{subject} is paused")
    if build.plugin_not_ready_reason:
        verdict = Verdict.REJECT if build.plugin_disabled else Verdict.QUEUE
        return Admission(verdict, f"{subject} cannot run: {build.plugin_not_ready_reason}")
    if build.errors:
        return Admission(Verdict.QUEUE, f"{subject} is invalid: {build.errors[0].message}")
    if build.egress_disabled:
        return Admission(Verdict.QUEUE, "Egress is disabled by the property egressEnabled")
    return Admission(Verdict.PROCESS)

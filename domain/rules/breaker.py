"""A sink's circuit breaker: when it opens, what a file does after a passing fault, and the probe.

A file is *suspect* once the sink has taken another file since this one last failed. Its faults
then count against the file, and not against the sink.
"""

from datetime import datetime, timedelta
from math import ceil

from domain.configuration.flows import CircuitBreaker
from domain.model.action import Action
from domain.model.flow import DeltaFileFlow
from domain.model.results import Errored
from domain.rules.auto_resume import asked_wait
from domain.values import Value

MOST_STRIKES = 5
_LONGEST_BACK_OFF_SECONDS = 60
_FIRST_RELEASE = 5
_DOUBLES_EVERY = timedelta(seconds=5)
_CAUSE_CHARACTERS = 300


class BreakerState(Value, kw_only=True):
    reset: str = ""
    failures: int = 0
    """In a row, of files that were not suspect."""
    failing: bool = False
    """Something has failed since the last success. Only then does a success write."""
    recoveries: int = 0
    """How often a success has followed a failure."""
    cause: str | None = None
    opened: datetime | None = None
    next_probe: datetime | None = None
    probe: str | None = None
    """The did of the one file that may be tried while it is open."""
    closed: datetime | None = None

    def admits(self, did: str) -> bool:
        return self.opened is None or did == self.probe


def is_suspect(state: BreakerState, action: Action) -> bool:
    return action.strikes > 0 or (action.faults > 0 and action.recoveries_seen < state.recoveries)


def note_success(state: BreakerState, now: datetime) -> None:
    if state.failing:
        state.closed = now if state.opened else state.closed
        state.failures, state.failing, state.recoveries = 0, False, state.recoveries + 1
        state.cause = state.opened = state.next_probe = state.probe = None


def note_failure(
    state: BreakerState, breaker: CircuitBreaker, action: Action, fault: Errored, now: datetime
) -> None:
    state.failing = True
    if state.opened is None and is_suspect(state, action):
        return
    state.failures += 1
    state.cause = ": ".join(filter(None, [fault.cause, fault.context]))[:_CAUSE_CHARACTERS]
    if state.opened or state.failures >= breaker.failures:
        wait = max(timedelta(seconds=breaker.probe_seconds), asked_wait(fault))
        earliest = now + (asked_wait(fault) if state.opened else wait)
        state.next_probe = max(state.next_probe or now, earliest)
        state.opened, state.probe = state.opened or now, None


def waits_after(state: BreakerState, action: Action, fault: Errored) -> bool:
    """Not after a refusal, nor if it has failed again and again while the sink was up."""
    hopeless = not state.opened and is_suspect(state, action) and action.strikes + 1 >= MOST_STRIKES
    return fault.passing and not hopeless


def wait(state: BreakerState, flow: DeltaFileFlow, fault: Errored, now: datetime) -> None:
    """After a passing fault, the same attempt waits: for the breaker if it is open, or a while."""
    action = flow.actions[-1]
    action.strikes += not state.opened and is_suspect(state, action)
    action.faults, action.recoveries_seen = action.faults + 1, state.recoveries
    if state.opened:
        pause(state, flow, now)
        return
    seconds = min(2 ** min(action.strikes or action.faults, 10), _LONGEST_BACK_OFF_SECONDS)
    action.modified, action.put_off = now, action.put_off + 1
    action.queued = now + max(timedelta(seconds=seconds), asked_wait(fault))


def seconds_early(action: Action, now: datetime) -> int:
    """How much of that while is left."""
    return ceil((action.queued - now).total_seconds()) if action.faults and action.queued else 0


def pause(state: BreakerState, flow: DeltaFileFlow, now: datetime) -> None:
    reason = f"The circuit breaker of the data sink named {flow.name} is open: {state.cause}"
    flow.pause(reason, now)


def is_probe_due(state: BreakerState, now: datetime) -> bool:
    return state.next_probe is not None and state.next_probe <= now


def send_probe(state: BreakerState, breaker: CircuitBreaker, did: str, now: datetime) -> None:
    if is_probe_due(state, now):
        # Less a second, so that a tick that is a moment early does not leave it for the next.
        state.next_probe = now + timedelta(seconds=max(1, breaker.probe_seconds - 1))
        state.probe = did


def pace(state: BreakerState, now: datetime) -> int | None:
    """How many files one tick may release just after the breaker has closed. None for any."""
    doublings = (now - state.closed) // _DOUBLES_EVERY if state.closed else 20
    return _FIRST_RELEASE << max(0, doublings) if doublings < 12 else None

import pytest

from domain.errors import Refused
from domain.rules.operations import Change, Operation
from domain.rules.wake import wake
from tests.support.rules import (
    LATER,
    at_the_sinks,
    configured,
    story,
)

ALWAYS = {"ANNOTATE", "NOTE", "PIN", "REPLAY"}


@pytest.mark.parametrize(
    ("results", "suited"),
    [
        ({}, {"CANCEL", "TERMINATE"}),
        ({"a": "sent", "b": "sent"}, set()),
        ({"a": "sent", "b": "down"}, {"RESUME", "ACKNOWLEDGE", "REPLAY_AND_ACKNOWLEDGE"}),
    ],
)
@pytest.mark.parametrize("operation", sorted(set(Operation) - {Operation.UNPIN}))
def test_an_operation_is_offered_where_its_rule_accepts_the_file(results, suited, operation):
    file, change = at_the_sinks(configured(), **results), Change(operation=operation, user="u")
    offered = bool(operation.kind.suits(file))
    try:
        change.apply(file, configured(), LATER)
        accepted = True
    except Refused:
        accepted = False
    assert offered == accepted == (operation in suited | ALWAYS)


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("PAUSED", "PAUSED"),
        ("STOPPED", "PAUSED"),
        ("RUNNING", "IN_FLIGHT send:QUEUED"),
        (None, "ERROR MissingRunningFlow:ERROR"),
    ],
)
def test_a_waiting_file_wakes_by_the_state_of_its_flow(state, expected):
    file = at_the_sinks(configured(b="PAUSED"), a="sent")
    wake(file, configured(b=state), LATER)
    assert story(file, "b") == expected

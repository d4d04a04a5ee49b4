import pytest

from domain.errors import Refused
from domain.model.results import Child, Split
from domain.rules.cancel import cancel, terminate
from domain.rules.waits import due, holds
from tests.support.rules import (
    LATER,
    arrived,
    at_the_sinks,
    configured,
    report,
    story,
)


def terminated(file, now):
    terminate(file, "stopped", None, now)


@pytest.mark.parametrize(
    ("stop", "states", "results", "a", "b", "stage"),
    [
        (
            cancel,
            {},
            {"a": "sent"},
            "COMPLETE send:COMPLETE",
            "CANCELLED send:CANCELLED",
            "CANCELLED",
        ),
        (
            cancel,
            {"b": "PAUSED"},
            {"a": "down"},
            "CANCELLED send:CANCELLED",
            "CANCELLED",
            "CANCELLED",
        ),
        (terminated, {}, {"a": "sent"}, "COMPLETE send:COMPLETE", "ERROR send:ERROR", "ERROR"),
        (terminated, {"b": "PAUSED"}, {}, "ERROR send:ERROR", "ERROR TERMINATED:ERROR", "ERROR"),
    ],
)
def test_whatever_has_not_finished_stops(stop, states, results, a, b, stage):
    file = at_the_sinks(configured(**states), **results)
    stop(file, LATER)
    assert (story(file, "a"), story(file, "b"), file.stage, file.modified) == (a, b, stage, LATER)
    assert (holds(file), due(file)) == ({}, None)


@pytest.mark.parametrize("stop", [cancel, terminated])
def test_a_file_at_rest_or_making_children_is_refused(stop):
    with pytest.raises(Refused, match="no longer active"):
        stop(at_the_sinks(configured(), a="sent", b="down"), LATER)

    file = arrived(configured())
    report(file, "shape", Split(children=[Child(content=[])]), configured())
    with pytest.raises(Refused, match="already being split"):
        stop(file, LATER)

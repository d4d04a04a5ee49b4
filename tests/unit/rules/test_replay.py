import pytest

from domain.errors import Refused
from domain.rules.replay import replay
from tests.support.rules import (
    LATER,
    NOW,
    at_the_sinks,
    configured,
    flow_of,
    story,
)


@pytest.mark.parametrize(
    ("states", "flow", "expected"),
    [
        ({}, "shape", "IN_FLIGHT one:QUEUED"),
        ({"shape": "PAUSED"}, "shape", "PAUSED"),
        ({"in": "PAUSED"}, "in", "PAUSED IngressAction:COMPLETE Replay:COMPLETE"),
    ],
)
def test_the_child_starts_again_under_todays_flows(states, flow, expected):
    file = at_the_sinks(configured(), a="down", b="sent")
    child = replay(file, {}, [], configured(**states), LATER)

    assert story(child, flow) == expected
    assert (child.parent_dids, file.replay_did) == ([file.did], child.did)
    assert (file.stage, file.replayed, file.modified) == ("ERROR", LATER, NOW)
    assert child.content(child.flows[0]) == file.content(file.flows[0])


@pytest.mark.parametrize(
    ("replace", "remove", "expected"),
    [
        ({}, [], {"colour": "red"}),
        ({"colour": "blue", "size": "9"}, [], {"colour": "blue", "size": "9"}),
        ({}, ["colour"], {}),
    ],
)
def test_edits_change_the_childs_metadata_alone(replace, remove, expected):
    file = at_the_sinks(configured())
    child = replay(file, replace, remove, configured(), LATER)
    assert child.metadata(flow_of(child, "shape")) == expected
    assert file.metadata(flow_of(file, "shape")) == {"colour": "red"}


@pytest.mark.parametrize(
    ("field", "states", "why"),
    [
        ("replayed", {}, "already been replayed"),
        ("content_deleted", {}, "after content was deleted"),
        (None, {"in": None}, "no longer installed"),
    ],
)
def test_refusals(field, states, why):
    file = at_the_sinks(configured())
    if field:
        setattr(file, field, NOW)
    with pytest.raises(Refused, match=why):
        replay(file, {}, [], configured(**states), LATER)

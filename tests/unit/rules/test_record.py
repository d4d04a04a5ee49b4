from datetime import timedelta

import msgspec
import pytest

from domain import limits
from domain.configuration.policies import BackOff, ResumePolicy
from domain.model.results import Child, Egressed, Errored, Filtered, Split, Transformed
from domain.rules.record import INVALID_RESULT
from domain.rules.split import finish_split, split_child
from tests.support.rules import (
    NOW,
    arrived,
    at_the_sinks,
    configured,
    flow_of,
    report,
    story,
)


@pytest.mark.parametrize(
    ("result", "expected", "stage"),
    [
        (Transformed(content=[]), "IN_FLIGHT one:COMPLETE two:QUEUED", "IN_FLIGHT"),
        (Filtered(cause="spam"), "FILTERED one:FILTERED", "COMPLETE"),
        (Errored(cause="broken"), "ERROR one:ERROR", "ERROR"),
        (Split(children=[Child(content=[])]), "IN_FLIGHT one:QUEUED", "IN_FLIGHT"),
    ],
)
def test_a_transforms_result_moves_its_flow(result, expected, stage):
    file = arrived(configured())
    report(file, "shape", result, configured())
    assert (story(file, "shape"), file.stage) == (expected, stage)


@pytest.mark.parametrize(
    ("result", "why"),
    [
        (Egressed(), "the other kind's result"),
        (Split(children=[]), "no children"),
        (Errored(cause="\ud800"), "not valid Unicode"),
        (Filtered(cause="spam", annotations={" ": "x"}), "cannot be blank"),
        (Transformed(content=[], metadata={"k": "x" * limits.METADATA_BYTES}), "bytes of metadata"),
    ],
)
def test_a_result_that_cannot_be_kept_is_an_error(result, why):
    file = arrived(configured())
    report(file, "shape", result, configured())
    action = flow_of(file, "shape").actions[-1]
    assert (action.error_cause, file.annotations) == (INVALID_RESULT, {})
    assert why in action.error_context


@pytest.mark.parametrize(
    ("states", "flow", "expected"),
    [
        ({}, "b", "IN_FLIGHT send:QUEUED"),
        ({"b": "PAUSED"}, "b", "PAUSED"),
        ({"b": "STOPPED"}, "shape", "COMPLETE one:COMPLETE two:COMPLETE"),
        ({"a": None, "b": None}, "shape", "ERROR one:COMPLETE two:COMPLETE NO_SUBSCRIBERS:ERROR"),
    ],
)
def test_the_last_result_publishes(states, flow, expected):
    assert story(at_the_sinks(configured(**states)), flow) == expected


@pytest.mark.parametrize(
    ("expected", "state"), [([], "COMPLETE"), (["receipt"], "PENDING_ANNOTATIONS")]
)
def test_an_egress_waits_for_the_annotations_that_its_sink_expects(expected, state):
    configuration = configured()
    configuration.flows["DATA_SINK"]["a"].expected_annotations = expected
    assert story(at_the_sinks(configuration, a="sent"), "a") == f"{state} send:COMPLETE"


@pytest.mark.parametrize(("cause", "wait"), [("a timeout", timedelta(seconds=9)), ("other", None)])
def test_an_error_that_a_policy_covers_is_scheduled(cause, wait):
    configuration = configured()
    configuration.resume_policies = [
        ResumePolicy(
            id="1",
            name="p",
            error_substring="timeout",
            max_attempts=2,
            priority=1,
            back_off=BackOff(delay=9),
        )
    ]
    file = at_the_sinks(configuration, a=cause)
    assert flow_of(file, "a").actions[-1].next_auto_resume == (wait and NOW + wait)


def test_a_split_child_goes_on_after_the_splitter_and_its_parent_waits():
    file = arrived(configured())
    report(file, "shape", Split(children=[Child(content=[], name="part")]), configured())
    flow = flow_of(file, "shape")
    [did] = file.promised_dids(flow)

    child = split_child(file, flow, did, flow.split[0], configured(), NOW)
    finish_split(file, flow, NOW)

    assert story(child, "shape") == "IN_FLIGHT one:COMPLETE two:QUEUED"
    assert (story(file, "shape"), file.child_dids) == ("COMPLETE one:SPLIT", [did])
    assert not file.terminal


def test_a_split_keeps_the_metadata_that_its_children_share_once():
    configuration = configured()
    file, shared = arrived(configuration), {"pad": "x" * 10_000}
    children = [Child(content=[], metadata=shared | {"n": str(n)}) for n in range(100)]

    report(file, "shape", Split(children=children), configuration)

    assert len(msgspec.json.encode(file)) < 20_000
    flow = flow_of(file, "shape")
    made = split_child(file, flow, file.did, flow.split[7], configuration, NOW)
    assert made.metadata(made.flows[0]) == shared | {"n": "7"}

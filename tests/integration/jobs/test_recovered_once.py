"""What was stopped stays stopped, and what was recovered one way is not recovered another."""

import pytest

from domain.engine.updates import update
from functions.wiring.core import wiring
from tests.support.flows import action, set_state, sink, source
from tests.support.policies import load_resume_policies

AGAIN = {"name": "again", "dataSource": "in", "maxAttempts": 5, "backOff": {"delay": 10}}
ALL = '{dataSources: ["in"]}'


@pytest.fixture(autouse=True)
def pipeline(stack, listener):
    source(stack, "in", "raw")
    sink(stack, "out", "raw", listener.url)


def failed(stack, listener):
    """A file that its sink has refused once. The sink is well again."""
    listener.status = 500
    did = stack.ingest("in")
    stack.settle()
    stack.clock.advance(1)
    listener.status = 200
    return did


def mutate(stack, field, selection="{ success }"):
    result = stack.graphql(f"mutation {{ result: {field} {selection} }}")["result"]
    stack.settle()
    stack.clock.advance(1)
    return result


def refusals(stack, operation, filter):
    asked = f"previewBulkJob(input: {{operation: {operation}, filter: {filter}}})"
    found = stack.graphql(f"{{ found: {asked} {{ selected refusals {{ reason }} }} }}")["found"]
    return found["selected"], [each["reason"] for each in found["refusals"]]


@pytest.mark.parametrize(
    ("resume", "deliveries"),
    [
        ("resumeMatching(filter: {stage: ERROR})", 1),
        ('resumeByFlow(flowType: DATA_SINK, name: "out")', 1),
        ('resumeByErrorCause(errorCause: "Unsuccessful HTTP POST: 500")', 1),
        ("resumeMatching(filter: {replayed: true})", 2),
        ('resumeMatching(filter: {dids: ["DID"]})', 2),
        ('resume(dids: ["DID"])', 2),
    ],
)
def test_a_replayed_file_is_resumed_only_if_it_is_asked_for(stack, listener, resume, deliveries):
    did = failed(stack, listener)
    mutate(stack, "replayMatching(filter: {stage: ERROR})")

    mutate(stack, resume.replace("DID", did))

    assert len(listener.delivered) == deliveries


@pytest.mark.parametrize(
    ("replay", "deliveries"),
    [
        (f"replayMatching(filter: {ALL})", 1),
        ("replayMatching(filter: {stage: COMPLETE})", 2),
        ('replay(dids: ["DID"])', 2),
    ],
)
def test_a_resumed_file_is_replayed_only_if_it_is_asked_for(stack, listener, replay, deliveries):
    did = failed(stack, listener)
    mutate(stack, f"resumeMatching(filter: {ALL})")

    mutate(stack, replay.replace("DID", did))

    assert len(listener.delivered) == deliveries


def test_a_file_that_erred_again_after_a_resume_is_replayed_by_filter(stack, listener):
    failed(stack, listener)
    listener.status = 500
    mutate(stack, f"resumeMatching(filter: {ALL})")
    listener.status = 200

    mutate(stack, f"replayMatching(filter: {ALL})")

    assert len(listener.delivered) == 1


def test_a_cancelled_file_is_replayed_only_if_it_is_asked_for(stack, listener):
    did = stack.ingest("in")
    mutate(stack, f'cancel(dids: ["{did}"])')

    assert not mutate(stack, f"replayMatching(filter: {ALL})")
    assert mutate(stack, "replayMatching(filter: {stage: CANCELLED})") == [{"success": True}]


@pytest.mark.parametrize(
    ("first", "then", "reason"),
    [("replay", "RESUME", "has been replayed"), ("resume", "REPLAY", "has been resumed")],
)
def test_the_preview_says_why_a_file_is_passed_over(stack, listener, first, then, reason):
    did = failed(stack, listener)
    mutate(stack, f'{first}(dids: ["{did}"])')

    selected, reasons = refusals(stack, then, ALL)

    assert selected == 0
    assert f"DeltaFile with did <did> {reason}" in reasons


def test_a_replay_takes_the_file_off_its_policys_schedule(stack, listener):
    load_resume_policies(stack, AGAIN)
    did = failed(stack, listener)

    mutate(stack, f'replay(dids: ["{did}"])')

    assert stack.deltafile(did).flows[1].actions[-1].next_auto_resume is None
    stack.run_for(20)
    assert len(listener.delivered) == 1


def test_a_schedule_that_an_earlier_release_left_on_a_replayed_file_lapses(stack, listener):
    load_resume_policies(stack, AGAIN)
    did = failed(stack, listener)
    update(wiring(), stack.deltafile(did), lambda file: setattr(file, "replayed", file.modified))

    stack.run_for(20)

    assert listener.delivered == []
    assert stack.deltafile(did).flows[1].actions[-1].next_auto_resume is None


def test_applying_a_policy_passes_over_replayed_and_terminated_files(stack, listener):
    mutate(stack, f'replay(dids: ["{failed(stack, listener)}"])')
    stack.ingest("in")
    mutate(stack, 'terminateAllWithError(cause: "Stop")', "{ count }")
    load_resume_policies(stack, AGAIN)

    mutate(stack, 'applyResumePolicies(names: ["again"])')
    stack.run_for(20)

    assert len(listener.delivered) == 1


def test_one_sinks_timer_does_not_resume_a_sink_that_was_terminated(stack, listener):
    load_resume_policies(stack, AGAIN)
    sink(stack, "held", "raw", listener.url, state="PAUSED")
    did = failed(stack, listener)
    mutate(stack, 'terminateAllWithError(cause: "Stop")', "{ count }")
    set_state(stack, "DATA_SINK", "held", "RUNNING")

    stack.run_for(20)

    states = {flow.name: flow.state for flow in stack.deltafile(did).flows}
    assert (states["out"], states["held"], len(listener.delivered)) == ("COMPLETE", "ERROR", 1)


def test_renaming_a_sinks_action_keeps_the_idempotency_key(stack, listener):
    did = failed(stack, listener)
    for name, listener.status in (("Second", 500), ("Third", 200)):
        sink(stack, "out", "raw", action("egress.HttpEgress", name, url=listener.url, retryCount=0))
        mutate(stack, f'resume(dids: ["{did}"])')

    keys = [request.headers["Idempotency-Key"] for request in listener.requests]
    assert keys == [stack.deltafile(did).derive_id("action", 1, "HttpEgress")] * 3

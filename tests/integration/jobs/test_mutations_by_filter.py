"""Which files DeltaFi's mutations choose, batch after batch, and their partial replies."""

import pytest

from functions.api.scalars import format_time
from tests.integration.jobs.outage import DROP, IN_FLOW, TAG
from tests.support.flows import set_state, source


def test_resume_by_flow_or_cause_skips_acknowledged_errors_unless_told(outage):
    seen, unseen = outage.errors(2)
    outage.mutate(f'acknowledge(dids: ["{seen}"])')

    def dids(call):
        return [each["did"] for each in outage.mutate(call)]

    assert dids('resumeByFlow(flowType: DATA_SINK, name: "check")') == []
    assert dids('resumeByErrorCause(errorCause: "Timed")') == []
    assert dids('resumeByFlow(flowType: TRANSFORM, name: "check", resumeMetadata: [null])') == [
        unseen
    ]
    assert dids('resumeByErrorCause(errorCause: "Timed out", includeAcknowledged: true)') == [seen]


@pytest.mark.parametrize(
    "call", [f"acknowledgeByFlow({IN_FLOW}", f"annotateByFlow({IN_FLOW}, {TAG}"]
)
def test_repeating_a_mutation_with_a_limit_moves_on_until_nothing_is_left(outage, call):
    outage.errors(3)
    selection = "did" if call.startswith("ack") else ""

    replies = [outage.mutate(f"{call}, limit: 2)", selection) for _ in range(3)]

    assert [len(each) if selection else each for each in replies] == [2, 1, 0]


@pytest.mark.parametrize(("page_files", "index_lags"), [(1000, False), (1000, True), (2, True)])
def test_a_repeated_resume_moves_on_although_each_file_errs_again(
    stack, outage, monkeypatch, page_files, index_lags
):
    monkeypatch.setattr("domain.services.jobs.select_files.PAGE_FILES", page_files)
    dids, resumed = outage.errors(5), []
    stack.runs_while_waiting = ["bulk"] if index_lags else ["index", "bulk"]

    for _ in range(2):
        resumed += outage.mutate('resumeByErrorCause(errorCause: "Timed out", limit: 2)', "did")
        stack.deliver("action")
        if not index_lags:
            stack.index()

    assert outage.stages(dids) == ["ERROR"] * 5
    assert len({each["did"] for each in resumed}) == 4


def test_files_that_always_fail_do_not_fill_every_batch_and_are_still_reported(stack, outage):
    source(stack, "gone", "raw")
    orphan = stack.ingest("gone", metadata={"fail": "Timed out"})
    stack.clock.advance(1)
    outage.errors(2)
    set_state(stack, "REST_DATA_SOURCE", "gone", "STOPPED")
    stack.graphql('mutation { removeRestDataSourcePlan(name: "gone") }')
    call = f"replayErrorsByFlow({IN_FLOW}, limit: 1, {DROP})"

    [first], [second], [last] = (outage.mutate(call) for _ in range(3))

    assert (first["success"], second["success"], last["did"]) == (True, True, orphan)
    assert last["error"].endswith("gone is no longer installed")


def test_by_flow_keeps_to_its_times(stack, outage):
    [_] = outage.errors(1)
    after = format_time(stack.clock.now())
    [wanted] = outage.errors(1)
    stack.clock.advance(1)
    before = format_time(stack.clock.now())
    outage.errors(1)

    call = f'acknowledgeByFlow({IN_FLOW}, modifiedAfter: "{after}", modifiedBefore: "{before}")'

    assert outage.mutate(call, "did") == [{"did": wanted}]


def test_a_filter_that_contradicts_the_operation_finds_nothing(outage):
    dids = outage.errors(1)

    assert outage.mutate("resumeMatching(filter: {stage: COMPLETE})") == []
    assert outage.mutate("cancelMatching(filter: {stage: ERROR})") == []
    assert outage.stages(dids) == ["ERROR"]


def test_a_count_does_not_hide_the_files_that_could_not_be_changed(stack, outage, monkeypatch):
    full, _ = outage.errors(2)
    stack.request("POST", f"/api/v2/deltafile/annotate/{full}?only=one")
    monkeypatch.setattr("domain.limits.ANNOTATIONS", 1)

    reply = stack.graphql_reply(f"mutation {{ annotateByFlow({IN_FLOW}, {TAG}) }}")

    assert reply["data"] == {"annotateByFlow": 1}
    assert "could not change 1 of" in reply["errors"][0]["message"]
    assert "at most 1 annotations" in reply["errors"][0]["message"]


def test_a_mutation_that_outlasts_its_request_gives_the_jobs_id_and_goes_on(stack, outage):
    dids = outage.errors(2)
    stack.runs_while_waiting = ["bulk"]  # the index never catches up

    reply = stack.graphql_reply("mutation { acknowledgeMatching(filter: {}) { did } }")

    assert reply["data"]["acknowledgeMatching"] == [{"did": did} for did in dids]
    [error] = reply["errors"]
    assert "still running" in error["message"]
    assert outage.finish({"id": error["extensions"]["jobId"]})["state"] == "COMPLETE"


@pytest.mark.parametrize(
    "most",
    [("functions.api.changes.MOST_RESULTS", 1), ("domain.services.jobs.outcomes.PAGE_BYTES", 200)],
)
def test_results_past_the_most_for_a_reply_go_on_in_the_job(stack, outage, monkeypatch, most):
    first, _ = outage.errors(2)
    monkeypatch.setattr(*most)

    reply = stack.graphql_reply("mutation { acknowledgeMatching(filter: {}) { did } }")

    assert reply["data"]["acknowledgeMatching"] == [{"did": first}]
    assert reply["errors"][0]["extensions"]["nextCursor"] == "0.1"

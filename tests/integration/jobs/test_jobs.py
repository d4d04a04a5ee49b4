"""Previewing, pacing, stopping, following and retrying bulk jobs."""

from collections import Counter
from random import Random

import pytest

from domain.services.jobs.job import KEPT
from tests.integration.jobs.outage import MENDED, START, UNKNOWN, tally
from tests.support.flows import set_state, source

OPERATIONS = {
    "RESUME": ({}, ["DeltaFileResume"]),
    "REPLAY": ({}, ["DeltaFileReplay"]),
    "ACKNOWLEDGE": ({}, ["DeltaFileAcknowledge"]),
    "REPLAY_AND_ACKNOWLEDGE": ({}, ["DeltaFileReplay", "DeltaFileAcknowledge"]),
    "CANCEL": ({}, ["DeltaFileCancel"]),
    "TERMINATE": ({"cause": "Stop"}, ["DeltaFileCancel"]),
    "ANNOTATE": ({"annotations": [{"key": "k", "value": "v"}]}, ["DeltaFileMetadataWrite"]),
    "NOTE": ({"message": "hm"}, ["DeltaFileUserNote"]),
    "PIN": ({}, ["DeltaFilePinning"]),
    "UNPIN": ({}, ["DeltaFilePinning"]),
}


def test_a_job_returns_at_once_and_records_who_what_and_why(stack, outage, listener):
    *dids, _ = outage.send("Timed out", "Timed out", "Timed out", None)
    filter = {"dataSources": ["in"]}

    started = outage.start(
        "RESUME", filter, user="operator-1", reason="Mended", resumeMetadata=MENDED
    )
    job = outage.finish(started)

    assert (tally(started), tally(job)) == (("RUNNING", 0, 0, 0), ("COMPLETE", 3, 3, 0))
    assert (job["requestedBy"], job["reason"], job["filter"]) == ("operator-1", "Mended", filter)
    assert [each["did"] for each in outage.outcomes(job, limit=2)] == dids
    assert len(listener.delivered) == 4


def test_a_preview_changes_nothing_and_agrees_with_the_job(stack, outage):
    *errors, seen, done = outage.send("Timed out", "Timed out", "Timed out", "Refused", None)
    outage.mutate(f'replay(dids: ["{seen}"], removeSourceMetadata: ["fail"])')
    stack.deliver("action")  # the index has not seen the replay
    before = [stack.deltafile(did) for did in (*errors, seen, done)]

    found = outage.preview("REPLAY_AND_ACKNOWLEDGE", limit=2)

    assert [stack.deltafile(file.did) for file in before] == before
    assert (found["matched"], found["eligible"], found["selected"]) == (6, 3, 2)
    assert (found["sampleDids"], found["indexCaughtUp"]) == (errors, True)
    assert [
        (each["reason"], each["count"], each["sampleDids"][0]) for each in found["refusals"]
    ] == [
        ("DeltaFile with did <did> can no longer be acknowledged", 2, done),
        ("DeltaFile with did <did> has already been replayed with child <did>", 1, seen),
    ]
    job = outage.finish(outage.start("REPLAY_AND_ACKNOWLEDGE", limit=2))
    assert (tally(job), job["hasMore"]) == (("COMPLETE", 2, 2, 0), True)
    assert [(each["did"], each["replayDid"]) for each in outage.outcomes(job)] == [
        (did, stack.deltafile(did).replay_did) for did in errors[:2]
    ]


def test_a_preview_that_runs_out_of_time_goes_on_to_the_whole_count(stack, outage, monkeypatch):
    outage.send("Timed out", None, "Timed out", None, "Timed out")
    monkeypatch.setattr("domain.services.jobs.preview.PAGE_FILES", 2)

    def slow(call, proceed):
        stack.clock.advance(30 * (call.operation == "BatchGetItem" and call.function == "api"))
        return proceed()

    stack.interceptors.append(slow)
    replies = [outage.preview("RESUME")]
    while after := replies[-1]["nextCursor"]:
        replies.append(outage.preview("RESUME", after=after))

    assert [(each["matched"], each["eligible"]) for each in replies] == [(2, 1), (4, 2), (5, 3)]


def test_a_preview_says_when_the_index_is_behind(stack, outage):
    stack.runs_while_waiting = []

    assert outage.preview("PIN")["indexCaughtUp"] is False


@pytest.mark.parametrize(("rate", "each_second"), [(3, [3, 3, 1]), (0.5, [1, 0, 1, 0, 1])])
def test_a_paced_job_keeps_to_its_rate(stack, outage, monkeypatch, rate, each_second):
    monkeypatch.setattr("infra.jobs.CHUNKS_IN_A_BLOCK", 2)
    dids = outage.errors(sum(each_second))
    began = stack.clock.now()

    job = outage.finish(outage.start("ACKNOWLEDGE", ratePerSecond=rate))

    assert [each["did"] for each in outage.outcomes(job, limit=2)] == dids
    seconds = Counter((stack.deltafile(did).modified - began).seconds for did in dids)
    assert [seconds[second] for second in range(len(each_second))] == each_second


def test_a_paced_job_that_was_held_up_does_not_burst_to_catch_up(stack, outage):
    outage.errors(6)
    job = outage.start("ACKNOWLEDGE", ratePerSecond=2)
    stack.deliver("bulk")

    stack.clock.advance(30)
    stack.settle()

    assert tally(outage.get(job)) == ("RUNNING", 6, 2, 0)


@pytest.mark.usefixtures("no_index")
def test_a_paced_job_loses_no_time_to_its_own_calls(stack, outage):
    dids = outage.errors(5)

    def slow(call, proceed):
        stack.clock.advance(0.05 * (call.function == "bulk"))
        return proceed()

    stack.interceptors.append(slow)
    outage.finish(outage.start("ACKNOWLEDGE", {"dids": dids}, ratePerSecond=1))

    times = [stack.deltafile(did).modified for did in dids]
    assert [(time - times[1]).total_seconds() for time in times[2:4]] == [1, 2]


def test_a_slow_job_is_finished_as_soon_as_it_is_cancelled(stack, outage):
    outage.errors(2)
    job = outage.start("ACKNOWLEDGE", ratePerSecond=0.01)
    stack.settle()

    cancelled = outage.cancel(job)
    stack.clock.advance(100)
    stack.settle()

    assert (tally(cancelled), bool(cancelled["finished"])) == (("CANCELLED", 2, 1, 0), True)
    assert outage.get(job) == cancelled


def test_a_cancelled_job_stops_and_a_second_finishes_the_rest(stack, outage, listener):
    outage.errors(6)
    first = outage.start("RESUME", ratePerSecond=2, resumeMetadata=MENDED)
    stack.settle()

    cancelled = outage.cancel(first)
    stack.run_for(10)

    assert tally(cancelled) == tally(outage.get(first)) == ("CANCELLED", 6, 2, 0)
    assert cancelled["finished"]
    assert len(listener.delivered) == len(outage.outcomes(first)) == 2
    second = outage.finish(outage.start("RESUME", resumeMetadata=MENDED))
    assert tally(outage.cancel(second)) == ("COMPLETE", 4, 4, 0)
    assert sorted(listener.delivered) == [b"%d" % number for number in range(6)]


def test_a_retry_runs_only_the_failures(stack, outage):
    source(stack, "gone", "raw")
    orphan = stack.ingest("gone", metadata={"fail": "Timed out"})
    outage.errors(2)
    set_state(stack, "REST_DATA_SOURCE", "gone", "STOPPED")
    stack.graphql('mutation { removeRestDataSourcePlan(name: "gone") }')
    started = outage.start("REPLAY")
    assert "has not finished" in stack.graphql_error(
        f'mutation {{ retryBulkJob(id: "{started["id"]}") {{ id }} }}'
    )
    job = outage.finish(started)
    [failure] = outage.outcomes(job, success=False)
    assert (tally(job), failure["did"]) == (("COMPLETE", 3, 2, 1), orphan)
    assert failure["error"].endswith("gone is no longer installed")
    source(stack, "gone", "raw")

    again = outage.finish(outage.retry(job))

    assert (tally(again), again["retryOf"]) == (("COMPLETE", 1, 1, 0), job["id"])
    assert (
        outage.outcomes(again, success=True)[0]["replayDid"] == stack.deltafile(orphan).replay_did
    )
    assert tally(outage.finish(outage.retry(again))) == ("COMPLETE", 0, 0, 0)


@pytest.mark.usefixtures("no_index")
def test_a_job_on_dids_reports_each_that_it_cannot_change(outage):
    errored, done = outage.send("Timed out", None)
    filter = {"dids": [UNKNOWN, errored, done]}

    found, job = outage.preview("RESUME", filter), outage.finish(outage.start("RESUME", filter))

    assert (found["matched"], found["eligible"], found["selected"]) == (2, 1, 3)
    assert tally(job) == ("COMPLETE", 3, 1, 2)
    assert [each["did"] for each in outage.outcomes(job, success=False, limit=1)] == [UNKNOWN, done]


def test_new_data_and_new_errors_are_left_alone(stack, outage):
    outage.errors(2)
    errs_later = stack.ingest("in", metadata={"fail": "Later"})
    job = outage.start("ACKNOWLEDGE")
    new = stack.ingest("in", metadata={"fail": "New"})
    while stack.deliver("action") or stack.index():
        pass

    assert tally(outage.finish(job)) == ("COMPLETE", 2, 2, 0)
    assert not any(stack.deltafile(did).terminal for did in (errs_later, new))


def test_a_file_that_stops_matching_before_its_turn_is_not_changed(stack, outage):
    _, second = outage.errors(2)
    job = outage.start("REPLAY", {"errorAcknowledged": False}, ratePerSecond=1)
    stack.settle()
    outage.mutate(f'acknowledge(dids: ["{second}"])')

    assert tally(outage.finish(job)) == ("COMPLETE", 2, 1, 1)
    assert outage.outcomes(job)[1]["error"].endswith("no longer matches")
    assert stack.deltafile(second).replayed is None


def test_a_job_finds_what_the_index_had_not_and_takes_nothing_twice(stack, outage, monkeypatch):
    monkeypatch.setattr("domain.services.jobs.select_files.PAGE_FILES", 2)
    dids = outage.errors(7)
    for did in dids[1::2]:
        stack.request("POST", f"/api/v2/deltafile/annotate/{did}?pick=me")
    stack.index()
    for did in dids[::2]:
        stack.request("POST", f"/api/v2/deltafile/annotate/{did}?pick=me")
    stack.runs_while_waiting = []

    job = outage.start("NOTE", {"annotations": [{"key": "pick", "value": "me"}]}, reason="hm")
    while stack.deliver("bulk"):
        pass

    assert tally(outage.get(job)) == ("RUNNING", 3, 3, 0)
    assert tally(outage.finish(job)) == ("COMPLETE", 7, 7, 0)
    assert [len(stack.deltafile(did).messages) for did in dids] == [1] * 7


def test_the_limit_counts_only_files_that_still_match(stack, outage):
    stale, *fresh = outage.errors(4)
    outage.mutate(f'acknowledge(dids: ["{stale}"])')  # and the index does not know

    job = outage.finish(outage.start("ACKNOWLEDGE", limit=2))

    assert [each["did"] for each in outage.outcomes(job, success=True)] == fresh[:2]


def test_an_idempotency_key_starts_one_job_for_each_caller(stack, outage):
    [did] = outage.errors(1)
    filter = {"createdAfter": "2020-01-01T01:00:00+01:00"}
    input = {"message": "hm", "idempotencyKey": "k", "ratePerSecond": 5}

    first = outage.finish(outage.start("NOTE", filter, user="operator-1", **input))

    assert outage.start("NOTE", filter, user="operator-1", **input) == first
    other = input | {"operation": "NOTE", "filter": {}}
    assert "with another input" in stack.graphql_error(START, input=other, user="operator-1")
    outage.finish(outage.start("NOTE", filter, user="operator-2", **input))
    assert [each.source for each in stack.deltafile(did).messages] == ["operator-1", "operator-2"]


def test_jobs_are_listed_newest_first_until_they_expire(stack, outage):
    oldest = outage.finish(outage.start("PIN"))
    stack.clock.advance(60)
    cancelled = outage.cancel(outage.start("PIN"))
    running = outage.start("UNPIN")

    def listed(arguments="limit: 20"):
        return [
            each["id"] for each in stack.graphql(f"{{ j: bulkJobs({arguments}) {{ id }} }}")["j"]
        ]

    assert listed() == [running["id"], cancelled["id"], oldest["id"]]
    assert listed(f'limit: 1, after: "{running["id"]}"') == [cancelled["id"]]
    assert (listed("state: RUNNING"), listed("state: COMPLETE")) == (
        [running["id"]],
        [oldest["id"]],
    )
    stack.clock.advance(KEPT.total_seconds() - 30)
    assert listed() == [running["id"], cancelled["id"]]
    assert "kept for 30 days" in stack.graphql_error(
        f'{{ bulkJob(id: "{oldest["id"]}") {{ id }} }}'
    )


def test_a_job_needs_its_operations_permissions_to_start_stop_or_retry(stack, outage):
    everything = {name for _, needs in OPERATIONS.values() for name in needs}
    for operation, (arguments, needs) in OPERATIONS.items():
        input = {"operation": operation, "filter": {"dids": [UNKNOWN]}, **arguments}
        id = stack.graphql(START, input=input, permissions=needs)["startBulkJob"]["id"]
        for lacking in needs:
            others = [*everything - {lacking}, "DeltaFileMetadataView"]
            assert lacking in stack.graphql_error(START, input=input, permissions=others)
            for name in ("cancelBulkJob", "retryBulkJob"):
                query = f'mutation {{ {name}(id: "{id}") {{ id }} }}'
                assert lacking in stack.graphql_error(query, permissions=others)


def test_bad_input_is_refused_by_name_and_starts_nothing(stack):
    noise = [{"key": "k", "value": Random(1).randbytes(400_000).hex()}]
    for operation, input, words in [
        ("RESUME", {"limit": 0}, "`limit` must be at least 1"),
        ("RESUME", {"ratePerSecond": 0}, "`ratePerSecond` must be at least 0.01"),
        ("RESUME", {"filter": {"dids": []}}, "would match every DeltaFile"),
        ("RESUME", {"filter": {"createdBefore": "2026-01-01T00:00:00"}}, "has no zone"),
        ("RESUME", {"removeSourceMetadata": ["k"]}, "RESUME takes no `removeSourceMetadata`"),
        ("ANNOTATE", {}, "needs `annotations`"),
        ("ANNOTATE", {"annotations": [{"key": " "}]}, "cannot be blank"),
        ("NOTE", {"message": " "}, "needs a `message`"),
        ("TERMINATE", {}, "needs a `cause`"),
        ("ACKNOWLEDGE", {"reason": "x" * 100_001}, "at most 100,000 characters"),
        ("REPLAY", {"replaceSourceMetadata": noise}, "a job holds at most 300,000"),
    ]:
        input = {"operation": operation, "filter": {}} | input
        assert words in stack.graphql_error(START, input=input)
    endless = "{operation: PIN, filter: {}, ratePerSecond: 1e999}"
    assert "finite" in stack.graphql_error(
        f"mutation {{ startBulkJob(input: {endless}) {{ id }} }}"
    )
    assert stack.graphql("{ bulkJobs { id } }") == {"bulkJobs": []}


def test_the_audit_line_says_who_what_and_which_but_not_the_values(stack, outage, monkeypatch):
    lines = []
    monkeypatch.setattr("functions.api.call.logger.info", lambda _, **keys: lines.append(keys))

    job = outage.start(
        "NOTE", {"stage": "ERROR"}, user="operator-1", reason="why", message="private"
    )

    subject = {"input": {"operation": "NOTE", "filter": {"stage": "ERROR"}, "reason": "why"}}
    assert lines == [
        {"user": "operator-1", "operation": "startBulkJob", "subject": subject},
        {"job": job["id"]},
    ]

"""The index equals a recount, however the stream's batches arrive and whatever fails."""

from random import Random
from unittest.mock import patch

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from domain.model.flow import FlowType
from domain.model.shards import shard_of
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from infra.aws import client
from infra.due import DynamoDueFiles
from infra.local.runtime import InvocationFailed
from infra.search.marks import probes_for
from tests.integration.jobs.outage import Jobs
from tests.integration.search import samples
from tests.integration.search.naive import assert_index_equals_recount
from tests.integration.search.samples import at, deltafile, flow, found, store
from tests.support import flows
from tests.support.stack import Stack


def waiting_records(stack):
    return [record for batch in iter(stack.streams["index"].receive, []) for record in batch]


def deliver(stack, records):
    stack.invoke("index", {"Records": records})


def change_at_random(random, times):
    """Creates, changes, deletes and re-creates a few files. Gives those that are left."""
    dids, files = [samples.random_file(random).did for _ in range(4)], {}
    for number in range(times):
        old = files.pop(did := random.choice(dids), None)
        if old and random.random() < 0.25:
            wiring().deltafiles.delete(old)
            continue
        files[did] = samples.random_file(random, did, old.created if old else at(number))
        if old:
            files[did].storage = old.storage
            files[did].modified = max(files[did].modified, old.modified)
        wiring().deltafiles.save(files[did])
    return list(files.values())


@settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.integers(0, 1000).map(Random))
def test_batches_that_are_split_repeated_reordered_and_merged_count_once(random):
    with Stack(Shards=2) as stack:
        files = change_at_random(random, 14)
        records = waiting_records(stack)
        batches = [records[start : start + 3] for start in range(0, len(records), 3)]
        batches += [records[(start := random.randrange(12)) : start + 4] for _ in range(3)]
        for batch in random.sample(batches, len(batches)):
            deliver(stack, batch)
            if random.random() < 0.4:
                stack.clock.advance(random.choice([0, 20]))
                stack.merge()
        assert_index_equals_recount(stack, files)
        stack.merge()
        assert_index_equals_recount(stack, files)


def test_batches_in_order_need_no_record_read(stack):
    file = deltafile(flow("clean", "IN_FLIGHT"), name="a")
    store(stack, file)
    file.flows[1] = flow("clean", "ERROR", cause="No", time=at(1), number=1)
    file.modified = at(1)
    store(stack, file)
    assert wiring().settings.deltafiles_table not in str([call.params for call in stack.calls])
    assert_index_equals_recount(stack, [file])


@pytest.mark.parametrize("after_the_call", [False, True])
def test_a_merge_that_dies_at_any_call_changes_no_answer(stack, after_the_call):
    stack.allow_failures = True
    file = deltafile(flow("clean", "IN_FLIGHT"))
    files = [file]

    def die(call, proceed):
        if len(stack.calls) < fatal:
            return proceed()
        if after_the_call and len(stack.calls) == fatal:
            proceed()
        raise RuntimeError("killed")

    for fatal in (6, 7, 8, 11):  # around the lease, the commit and the last head
        file.annotations, file.modified = {f"key {fatal}": "x"}, at(fatal)
        files.append(deltafile(flow("clean", "ERROR", cause="No")))
        store(stack, file, files[-1])
        stack.calls.clear()
        stack.interceptors.append(die)
        with pytest.raises(InvocationFailed):
            stack.merge()
        stack.interceptors.clear()
        assert_index_equals_recount(stack, files)
        stack.clock.advance(300)
    stack.merge()
    assert not wiring().tail.unmerged(wiring().heads.read()).rows
    assert_index_equals_recount(stack, files)


def test_changes_are_merged_when_they_have_waited_five_minutes(stack):
    store(stack, deltafile(time=stack.clock.now()))
    stack.run_for(60)
    assert wiring().heads.read().version is None
    stack.clock.advance(240)
    stack.run_for(60)
    assert not wiring().tail.unmerged(wiring().heads.read()).rows
    assert stack.graphql("{ totalCount }") == {"totalCount": 1}


def test_of_two_merges_at_once_one_is_made(stack):
    files = [deltafile()]
    store(stack, *files)

    def overtake(call, proceed):
        if call.operation == "PutObject":
            stack.interceptors.clear()
            stack.clock.advance(1)
            stack.merge()
        return proceed()

    stack.interceptors.append(overtake)
    stack.merge()
    assert wiring().heads.read().version == 1
    assert_index_equals_recount(stack, files)


def test_a_batch_that_lands_after_a_merge_has_passed_its_time_is_written_again(stack):
    files = [deltafile(), deltafile()]
    store(stack, files[0])

    def stall(call, proceed):
        stack.interceptors.clear()
        stack.clock.advance(30)
        stack.merge()
        return proceed()

    stack.interceptors.append(stall)
    store(stack, files[1], index=False)
    stack.index(allow_failures=True)
    stack.index()
    assert_index_equals_recount(stack, files)


def test_an_error_that_comes_again_after_its_resume_was_merged_is_not_counted(stack):
    file = deltafile(flow("clean", "ERROR", cause="No"))
    store(stack, file, index=False)
    deliver(stack, errored := waiting_records(stack))
    file.flows[1], file.modified = flow("clean", number=1), at(1)
    store(stack, file)
    stack.clock.advance(20)
    stack.merge()
    deliver(stack, errored)
    assert_index_equals_recount(stack, [file])


def test_a_tail_too_long_to_hold_is_admitted_and_then_merged_in_parts(stack, monkeypatch):
    monkeypatch.setattr("infra.search.tail.MOST_BYTES", 4)
    files = [deltafile() for _ in range(6)]
    for file in files:
        store(stack, file)
        stack.clock.advance(20)
    (error,) = samples.search(stack)["errors"]
    assert error["extensions"] == {"code": "INCOMPLETE"}
    stack.merge()
    assert_index_equals_recount(stack, files)


def test_changes_reach_the_tail_while_the_history_bucket_is_down(stack):
    def down(call, proceed):
        if call.service == "s3":
            raise ReadTimeoutError(endpoint_url="s3")
        return proceed()

    files = [deltafile()]
    stack.interceptors.append(down)
    store(stack, *files)
    stack.interceptors.clear()
    assert_index_equals_recount(stack, files)


def test_throttling_however_long_leaves_no_hole(stack):
    def throttled(call, proceed):
        raise ClientError({"Error": {"Code": "ThrottlingException"}}, call.operation)

    files = change_at_random(Random(1), 8)
    stack.interceptors.append(throttled)
    for _ in range(30):
        assert not stack.index(allow_failures=True)
    stack.interceptors.clear()
    stack.index()
    assert not stack.queued("IndexFailuresQueue")
    assert_index_equals_recount(stack, files)


def test_without_the_history_function_files_flow_and_errors_are_found(stack, listener):
    flows.source(stack, "in", "raw")
    flows.sink(stack, "out", "raw", listener.url)
    errors = store(stack, deltafile(flow("clean", "ERROR", cause="No")))
    stack.merge()

    def down(call, proceed):
        if call.service == "lambda":
            raise ReadTimeoutError(endpoint_url="lambda")
        return proceed()

    stack.interceptors.append(down)
    did = stack.ingest("in")
    stack.settle()

    assert stack.deltafile(did).stage == "COMPLETE"
    assert found(stack, errorAcknowledged=False) == errors
    assert found(stack, dids=[did]) == [did]
    assert wiring().unacknowledged_errors("orders") == 1
    summary = stack.graphql("{ errorSummaryByMessage { countPerMessage { message count } } }")
    assert summary["errorSummaryByMessage"]["countPerMessage"] == [{"message": "No", "count": 1}]
    (error,) = samples.search(stack)["errors"]
    assert error["extensions"]["code"] == "UNAVAILABLE"
    assert "only errors, paused files and files named by their dids" in error["message"]


def test_a_lease_costs_the_index_nothing(stack):
    (did,) = store(stack, deltafile(flow("clean", "IN_FLIGHT")))
    (due,) = DynamoDueFiles().due(shard_of(did, wiring().settings.shards), at(3600), 10)
    assert DynamoDueFiles().lease(due, at(7200))
    stack.calls.clear()
    assert stack.index() == 1
    assert stack.calls == []


def test_any_value_can_be_indexed(stack):
    random = Random(2)
    cause, name, key = (random.randbytes(size).hex() for size in (50_000, 1024, 30_000))
    annotations = {"a#b": "", "a": "#b", key: "v", "\x01" * 100_000: "v"}
    file = deltafile(flow("#", "ERROR", cause=cause), name=name, annotations=annotations)
    other = deltafile(flow("#", "ERROR", cause=cause[:-1]), name=name[:-1])
    store(stack, file, other)
    with patch("domain.search.upkeep.TROUBLED_BYTES", 0):
        stack.merge()
    for filter in (
        {"errorCause": cause[-30:]},
        {"exactErrorCause": cause},
        {"nameFilter": {"name": name[-30:]}},
        *({"annotations": [{"key": k, "value": v}]} for k, v in annotations.items()),
    ):
        assert found(stack, **filter) == [file.did]
    assert found(stack, annotations=[{"key": "a#", "value": "b"}]) == []
    query = """query($name: String!) {
      lastWithName(name: $name) { did } errorSummaryByMessage { countPerMessage { message } } }"""
    assert stack.graphql(query, name=name) == {
        "lastWithName": {"did": file.did},
        "errorSummaryByMessage": {"countPerMessage": [{"message": cause[:-1]}, {"message": cause}]},
    }
    assert_index_equals_recount(stack, [file, other])


@pytest.mark.parametrize("size", [2**70, -5])
def test_no_stored_number_stops_the_index_or_a_merge(stack, size):
    files = [deltafile(flow("clean", "IN_FLIGHT"), size=size, requeue_count=size) for _ in "ab"]
    dids = sorted(store(stack, *files), reverse=True)
    stack.merge()
    assert not stack.queued("IndexFailuresQueue")
    assert found(stack, totalBytesMin=max(0, min(size, 2**50))) == dids
    assert stack.graphql("{ deltaFileStats { inFlightBytes } }")["deltaFileStats"]


def test_unacknowledged_errors_of_a_source_are_flows_and_are_recounted_every_five_seconds(stack):
    def error(**more):
        return flow("out", "ERROR", type=FlowType.DATA_SINK, cause="No", **more)

    store(stack, deltafile(error(), error(), error(error_acknowledged=at(0))))
    store(stack, deltafile(error(), source="logs"))
    assert wiring().unacknowledged_errors("orders") == 2
    store(stack, deltafile(error()))
    assert wiring().unacknowledged_errors("orders") == 2
    stack.clock.advance(5)
    assert wiring().unacknowledged_errors("orders") == 3


def with_stream_shards(stack, count):
    """moto's stream has one."""

    def described(call, proceed):
        reply = proceed()
        if call.operation == "DescribeStream":
            closed = {"SequenceNumberRange": {"EndingSequenceNumber": "1"}}
            reply["StreamDescription"]["Shards"] = [{"SequenceNumberRange": {}}] * count + [closed]
        return reply

    stack.interceptors.append(described)


@pytest.mark.parametrize("shards", [2, 4, 16, 64])
def test_the_probes_miss_a_shard_once_in_ten_thousand_times_at_most(shards):
    assert shards * (1 - 1 / shards) ** probes_for(shards) <= 1 / 10_000


def test_a_job_waits_for_a_probe_in_each_shard_and_for_changes_that_follow_them(stack):
    with_stream_shards(stack, 2)
    stack.runs_while_waiting = []
    (did,) = store(stack, deltafile(), index=False)
    late = waiting_records(stack)
    job = Jobs(stack).start("PIN")
    stack.deliver("bulk")
    probes = waiting_records(stack)
    assert len(probes) == 2 * probes_for(2)
    deliver(stack, probes[1:])
    stack.run_for(10)
    assert Jobs(stack).get(job)["state"] == "RUNNING"

    deliver(stack, probes[:1])
    mark = bulk(wiring()).jobs.get(job["id"]).selector.mark
    assert not wiring().marks.has_reached(mark)
    deliver(stack, late)
    stack.run_for(10)
    assert stack.deltafile(did).pinned


def test_a_job_says_so_when_the_stream_has_too_many_shards_to_be_sure(stack, monkeypatch):
    monkeypatch.setattr("infra.search.marks.MOST_PROBES", 3)
    with_stream_shards(stack, 2)
    store(stack, deltafile())
    job = Jobs(stack).start("PIN")["id"]
    stack.run_for(5)
    ended = stack.graphql(f'{{ bulkJob(id: "{job}") {{ state succeeded warning }} }}')["bulkJob"]
    assert (ended["state"], ended["succeeded"]) == ("COMPLETE", 1)
    assert "may have been missed" in ended["warning"]


def test_an_unreadable_record_goes_to_the_failure_queue_and_holds_up_no_other(stack):
    before, after = deltafile(), deltafile()
    store(stack, before, index=False)
    broken = {"did": {"S": "broken"}, "version": {"N": "1"}, "body": {"B": b"not a record"}}
    client("dynamodb").put_item(TableName=wiring().settings.deltafiles_table, Item=broken)
    store(stack, after, index=False)
    stack.index()
    assert stack.queued("IndexFailuresQueue") == 1
    assert_index_equals_recount(stack, [before, after])

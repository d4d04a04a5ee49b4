"""The index equals a recount, however the stream's batches arrive and whatever fails."""

from random import Random

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from domain.model.flow import FlowType
from domain.model.shards import shard_of
from functions.wiring import search
from functions.wiring.core import wiring
from infra.aws import client
from infra.due import DynamoDueFiles
from infra.local.runtime import InvocationFailed
from tests.integration.search import samples
from tests.integration.search.naive import assert_index_equals_recount
from tests.integration.search.samples import at, deltafile, flow, found, store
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
        wiring().deltafiles.save(files[did])
    return list(files.values())


@settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.integers(0, 1000).map(Random))
def test_batches_that_are_split_repeated_and_reordered_count_once(random):
    with Stack(Shards=2) as stack:
        files = change_at_random(random, 14)
        records = waiting_records(stack)
        batches = [records[start : start + 3] for start in range(0, len(records), 3)]
        batches += [records[(start := random.randrange(12)) : start + 4] for _ in range(3)]
        for batch in random.sample(batches, len(batches)):
            deliver(stack, batch)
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
def test_dying_at_any_call_leaves_nothing_behind(stack, after_the_call):
    """The batch comes again with a later change in it, as it may on AWS."""
    stack.allow_failures = True
    file = deltafile(flow("clean", "IN_FLIGHT"), annotations={"first": "1"})
    store(stack, file)

    def change(second):
        file.annotations, file.modified = {f"key {second}": "x"}, at(second)
        store(stack, file, index=False)
        return waiting_records(stack)

    def die(call, proceed):
        if len(stack.calls) < fatal:
            return proceed()
        if after_the_call:
            proceed()
        raise RuntimeError("killed")

    for fatal in range(1, 7):
        records = change(2 * fatal)
        stack.calls.clear()
        stack.interceptors.append(die)
        with pytest.raises(InvocationFailed):
            deliver(stack, records)
        stack.interceptors.clear()
        deliver(stack, records + change(2 * fatal + 1))
        assert_index_equals_recount(stack, [file])


def _cancelled(call, proceed):
    error = {"Code": "TransactionCanceledException", "Message": "cancelled"}
    reasons = [{"Code": "TransactionConflict"}]
    raise ClientError({"Error": error, "CancellationReasons": reasons}, call.operation)


def _landed_but_refused(call, proceed):
    proceed()
    _cancelled(call, proceed)


def _reply_lost(call, proceed):
    proceed()
    raise ReadTimeoutError(endpoint_url="dynamodb")


def _throttled(call, proceed):
    raise ClientError({"Error": {"Code": "ThrottlingException"}}, call.operation)


def _writes_left(call, proceed):
    ((table, requests),) = call.params["RequestItems"].items()
    call.params = {"RequestItems": {table: requests[:1]}}
    return proceed() | {"UnprocessedItems": {table: requests[1:]} if requests[1:] else {}}


def _keys_left(call, proceed):
    return {"Responses": {}, "UnprocessedKeys": call.params["RequestItems"]}


@pytest.mark.parametrize(
    ("operation", "fault"),
    [
        ("TransactWriteItems", _cancelled),
        ("TransactWriteItems", _landed_but_refused),
        ("TransactWriteItems", _reply_lost),
        ("BatchWriteItem", _throttled),
        ("BatchWriteItem", _writes_left),
        ("BatchGetItem", _keys_left),
    ],
)
def test_faults_that_only_aws_has_change_no_count(stack, operation, fault):
    hits = []

    def every_other(call, proceed):
        if call.operation == operation and len(hits) < 6:
            hits.append(call)
            if len(hits) % 2:
                return fault(call, proceed)
        return proceed()

    stack.interceptors.append(every_other)
    files = change_at_random(Random(1), 8)
    stack.index(allow_failures=True)
    stack.interceptors.clear()
    assert hits
    assert_index_equals_recount(stack, files)


def test_deleting_a_record_leaves_only_an_expiring_marker_and_empty_counters(stack):
    file = deltafile(flow("clean", "ERROR", cause="No"), name="a", annotations={"k": "v"})
    store(stack, file)
    wiring().deltafiles.delete(file)
    stack.index()
    assert_index_equals_recount(stack, [])
    items = samples.index_items()
    assert ["expires" in item for item in items if file.did in str(item)] == [True]
    assert not [item for item in items if item["sk"]["S"].startswith("key#")]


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


def test_more_counters_than_a_transaction_holds_and_more_parents_than_are_posted(stack):
    parents = [deltafile().did for _ in range(1001)]
    file = deltafile(annotations={f"k{n}": "v" for n in range(120)}, parent_dids=parents)
    store(stack, file)
    assert found(stack, parentDid=parents[-1]) == [file.did]
    assert found(stack, parentDid=file.did) == []
    assert_index_equals_recount(stack, [file])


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


def test_a_mark_is_reached_only_after_the_writes_before_it(stack):
    file = deltafile()
    store(stack, file, index=False)
    control = search.control(wiring())
    mark = control.mark()
    records = waiting_records(stack)
    deliver(stack, records[:5])
    deliver(stack, records[:5])
    assert not control.has_reached(mark)
    deliver(stack, records[5:])
    assert control.has_reached(mark)
    assert_index_equals_recount(stack, [file])


def test_an_unreadable_record_goes_to_the_failure_queue_and_holds_up_no_other(stack):
    before, after = deltafile(), deltafile()
    store(stack, before, index=False)
    broken = {"did": {"S": "broken"}, "version": {"N": "1"}, "body": {"B": b"not a record"}}
    client("dynamodb").put_item(TableName=wiring().settings.deltafiles_table, Item=broken)
    store(stack, after, index=False)
    stack.index(allow_failures=True)
    assert stack.queued("IndexFailuresQueue") == 1
    assert_index_equals_recount(stack, [before, after])

"""Bytes live while any kept DeltaFile needs them, and no longer."""

import io
import zipfile
from datetime import timedelta
from itertools import count, pairwise, permutations
from uuid import uuid4

import msgspec
import pytest

from domain.engine.updates import update
from domain.model.content import Content
from domain.model.deltafile import DeltaFile
from domain.model.results import Child
from domain.rules.fail import fail
from domain.services import worker
from domain.services.retention import deletion
from domain.services.work import RetentionDelete
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from tests.integration.search.samples import START, flow
from tests.support.flows import action, set_state, sink, source, transform
from tests.support.policies import load_delete_policies, loans, run_passes, stored_objects

POLICY = "00000000-0000-4000-8000-000000000001"
HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def splitting(stack, listener):
    source(stack, "in", "raw")
    transform(stack, "cut", "raw", "parts", action("compress.Decompress"), action("split.Split"))
    sink(stack, "out", "parts", listener.url)


def policy(stack, *, records):
    load_delete_policies(stack, {"id": POLICY, "afterCreate": "PT1M", "deleteMetadata": records})


def split(stack):
    """A parent and its two children."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("a", b"1")
        writer.writestr("b", b"22")
    did = stack.ingest("in", archive.getvalue())
    stack.settle()
    stack.run_for(5)  # the parent looks at its children
    return [did, *stack.deltafile(did).child_dids]


def replay(stack, did):
    query = "mutation($did: UUID!) { replay(dids: [$did]) { did } }"
    child = stack.graphql(query, did=did)["replay"][0]["did"]
    while stack.deliver("action"):
        pass
    return child


def at_rest(segments, **fields):
    """A finished file that needs these bytes, stored without running a flow."""
    only = flow("t")
    only.ancestor_ids = []
    only.actions[0].content = [Content(media_type="text/plain", segments=segments)]
    file = DeltaFile(data_source="in", created=START, modified=START, flows=[only], **fields)
    wiring().deltafiles.save(file)


FIRST_DELIVERY = {"ApproximateReceiveCount": "1"}


def message(*dids):
    """Delete only these, as if a pass had selected them."""
    body = msgspec.json.encode(RetentionDelete(rule=POLICY, dids=list(dids))).decode()
    return {"Records": [{"messageId": "m", "body": body, "attributes": FIRST_DELIVERY}]}


def delete(*dids):
    worker.handle(bulk(wiring()), RetentionDelete(rule=POLICY, dids=list(dids)))


def needed(stack, dids):
    files = (file for file in map(stack.deltafile, dids) if file and not file.content_deleted)
    return {segment.uuid for file in files for segment in file.segments()}


def stored(stack):
    return {key.rpartition("/")[2] for key in stored_objects(stack)}


def test_in_whatever_order_a_line_goes_exactly_the_needed_bytes_stay(stack):
    for number, order in enumerate(permutations(range(3))):
        parent, child, sibling = split(stack)
        line = [parent, child, replay(stack, child)]
        stack.clock.advance(HOUR)
        policy(stack, records=True)
        delete(sibling)
        for place in order:
            policy(stack, records=bool((number + place) % 2))
            delete(line[place])
            assert stored(stack) == needed(stack, line), order
        assert (stored(stack), loans(stack)) == (set(), [])


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 2), (2, 1)])
def test_a_deletion_may_run_between_any_two_calls_of_a_relatives(stack, order):
    def interrupt(call, proceed):
        nonlocal left
        if (left := left - 1) == 0:
            delete(second)
        return proceed()

    policy(stack, records=True)
    stack.interceptors.append(interrupt)
    for calls in count(1):
        line, left = [str(uuid4()) for _ in range(3)], calls
        shared, children = wiring().content.write(line[0], [b"x"]), dict(pairwise(line))
        for n, did in enumerate(line):
            at_rest(shared, did=did, parent_dids=line[:n][-1:], replay_did=children.get(did))
        first, second = (line[place] for place in order)
        if 0 not in order:
            delete(line[0])

        stack.invoke("bulk", message(first))
        if left > 0:
            break

        assert stored(stack) == needed(stack, line), calls
        delete(*line)
        assert stored(stack) == set(), calls
    assert calls > 6


@pytest.mark.parametrize("records", [True, False])
def test_a_joins_child_is_read_a_few_times_however_many_parents_it_has(stack, records):
    child, parents = str(uuid4()), [str(uuid4()) for _ in range(12)]
    written = {did: wiring().content.write(did, [b"x"]) for did in parents}
    for did in parents:
        at_rest(written[did], did=did, child_dids=[child])
    at_rest([segment for [segment] in written.values()], did=child, parent_dids=parents)
    policy(stack, records=records)

    for dids in (parents, [child]):
        assert len(stored(stack)) == 12
        stack.calls.clear()
        stack.invoke("bulk", message(*dids))
        reads = [call for call in stack.calls if call.operation == "BatchGetItem"]
        assert sum(child in str(call.params) for call in reads) == 2
    assert (stored(stack), loans(stack)) == (set(), [])


def test_a_child_in_flight_is_delivered_after_its_parent_has_aged_off(stack, listener):
    set_state(stack, "DATA_SINK", "out", "PAUSED")
    parent, *children = split(stack)

    for after in (timedelta(days=14), timedelta(days=1)):  # the second is for the orphan sweep
        run_passes(stack, after)
    assert stack.deltafile(parent) is None
    assert stored(stack) == needed(stack, children)
    set_state(stack, "DATA_SINK", "out", "RUNNING")
    stack.run_for(5)
    run_passes(stack)

    assert sorted(listener.delivered) == [b"1", b"22"]
    assert (wiring().deltafiles.get_many(children), stored(stack), loans(stack)) == ({}, set(), [])


def test_a_join_child_keeps_the_bytes_of_each_deleted_parent(stack):
    source(stack, "bits", "loose")
    merge = action("merge.Merge", join={"maxAge": "PT1M", "maxNum": 2})
    transform(stack, "glue", "loose", "parts", merge)
    parents = [stack.ingest("bits", body) for body in (b"a", b"b")]
    stack.settle()
    [child] = stack.deltafile(parents[0]).child_dids
    policy(stack, records=True)
    stack.clock.advance(HOUR)

    delete(*parents)
    assert wiring().deltafiles.get_many(parents) == {}
    assert stored(stack) == needed(stack, [child]) != set()
    delete(child)
    assert stored(stack) == set()


def test_what_a_split_wrote_only_for_its_children_is_kept_and_then_removed(stack):
    parent, child, _ = split(stack)
    written, unused = (wiring().content.write(parent, [b"new"]) for _ in range(2))

    def as_a_plugin_would(file):
        file.flows[0].actions[-1].content[0].segments = written

    update(wiring(), stack.deltafile(child), as_a_plugin_would)
    run_passes(stack, after=timedelta(days=4))
    assert written[0].uuid in stored(stack)
    policy(stack, records=True)
    delete(parent)
    assert (written[0].uuid in stored(stack), unused[0].uuid in stored(stack)) == (True, False)
    run_passes(stack)
    assert stored(stack) == set()


def test_a_replay_that_races_the_deletion_keeps_its_bytes(stack):
    def replay_before_the_mark(call, proceed):
        if call.operation == "PutItem" and "did" in call.params["Item"]:
            stack.interceptors.clear()
            stack.graphql("mutation($d: UUID!) { replay(dids: [$d]) { did } }", d=did)
        return proceed()

    source(stack, "plain", "parts")
    did = stack.ingest("plain")
    policy(stack, records=False)
    stack.settle()
    stack.interceptors.append(replay_before_the_mark)
    run_passes(stack)

    original = stack.deltafile(did)
    assert original.content_deleted
    assert stored(stack) == needed(stack, [original.replay_did]) != set()


def test_a_child_outlives_any_worker_that_could_make_it_again(stack):
    parent, *children = split(stack)
    policy(stack, records=True)

    run_passes(stack)
    assert (stack.deltafile(parent), len(wiring().deltafiles.get_many(children))) == (None, 2)
    stack.clock.advance(900)
    stack.settle()
    assert wiring().deltafiles.get_many(children) == {}


def test_a_child_stays_while_its_parent_has_a_split_to_finish(stack):
    def unfinish(file):
        file.flows[1].split, file.child_dids = [Child(content=[])] * 2, []
        fail(file, file.flows[1], "Action did not finish", None, file.modified)

    parent, child, _ = split(stack)
    update(wiring(), stack.deltafile(parent), unfinish)
    policy(stack, records=True)
    stack.clock.advance(60 * 14)
    delete(parent)
    assert stack.deltafile(parent), "a worker may still be making its children"
    stack.clock.advance(HOUR)

    delete(child)
    assert stack.deltafile(child)
    delete(parent)
    delete(child)
    assert not stack.deltafile(child)


def test_a_parent_stops_waiting_for_children_that_are_deleted(stack, listener):
    listener.status = 500
    parent, *children = split(stack)
    assert not stack.deltafile(parent).terminal
    policy(stack, records=True)
    stack.clock.advance(HOUR)

    delete(*children)

    assert stack.deltafile(parent).terminal


def test_a_large_family_is_deleted_over_several_messages(stack, monkeypatch):
    monkeypatch.setattr(deletion, "LARGE_FAMILY", 1)
    monkeypatch.setattr(deletion, "OBJECTS_AT_ONCE", 1)
    family = split(stack)
    policy(stack, records=True)

    run_passes(stack, after=HOUR)

    assert (wiring().deltafiles.get_many(family), stored(stack), loans(stack)) == ({}, set(), [])


def test_a_deletion_cut_off_after_any_call_is_finished_by_its_repeat(stack):
    def die(call, proceed):
        nonlocal left
        left -= 1
        reply = proceed() if left >= 0 else None
        if left <= 0:
            raise RuntimeError("died")
        return reply

    source(stack, "plain", "nowhere")
    policy(stack, records=True)
    for calls in count(1):
        did, left = stack.ingest("plain"), calls
        child = replay(stack, did)
        stack.clock.advance(HOUR)
        stack.interceptors.append(die)
        stack.allow_failures = True
        stack.invoke("bulk", message(did))
        stack.interceptors.clear()
        delete(did)

        assert stack.deltafile(did) is None
        assert stored(stack) == needed(stack, [child]) != set()
        delete(child)
        assert (stored(stack), loans(stack)) == (set(), [])
        if left > 0:
            break
    assert calls > 8

"""One file becomes many, and many become one."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from domain import limits
from functions.wiring.core import wiring
from tests.support.flows import action, set_state, sink, source, transform

MODIFY = action("metadata.ModifyMetadata", "Before", addOrModifyMetadata={"k": "v"})
AFTER = action("annotate.Annotate", "After", annotations={"child": "yes"})


def zipped(**files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, body in files.items():
            writer.writestr(name, body)
    return archive.getvalue()


@pytest.fixture
def splitting(stack, listener):
    source(stack, "in", "raw")
    unzip = action("compress.Decompress")
    transform(stack, "cut", "raw", "parts", MODIFY, unzip, action("split.Split"), AFTER)
    sink(stack, "out", "parts", listener.url)


def joining(stack, listener, **join):
    source(stack, "in", "raw")
    merge = action("merge.Merge", join={"maxAge": "PT20S"} | join)
    transform(stack, "glue", "raw", "whole", MODIFY, merge, AFTER)
    sink(stack, "out", "whole", listener.url)


def send(stack, *bodies, **more):
    dids = []
    for body in bodies:
        dids.append(stack.ingest("in", body, **more))
        stack.settle()
    return dids


def mutate(stack, name, did):
    query = f"mutation($did: UUID!) {{ r: {name}(dids: [$did]) {{ success error }} }}"
    return stack.graphql(query, did=did)["r"][0]


def steps(flow):
    return [(each.name, each.state) for each in flow.actions]


@pytest.mark.usefixtures("splitting")
def test_a_split_makes_a_child_for_each_part(stack, listener):
    [did] = send(stack, zipped(a=b"1", b=b"22"))

    parent = stack.deltafile(did)
    children = [stack.deltafile(child) for child in parent.child_dids]
    assert sorted(listener.delivered) == [b"1", b"22"]
    assert (parent.stage, parent.data_sinks, parent.annotations) == ("COMPLETE", [], {})
    assert steps(parent.flows[1])[-1] == ("Split", "SPLIT")
    assert [(c.name, c.parent_dids, c.data_source) for c in children] == [
        ("a", [did], "in"),
        ("b", [did], "in"),
    ]
    assert steps(children[0].flows[0]) == [
        ("Before", "INHERITED"),
        ("Decompress", "INHERITED"),
        ("Split", "COMPLETE"),
        ("After", "COMPLETE"),
    ]
    assert (children[1].referenced_bytes, children[1].total_bytes) == (2, 0)
    assert children[1].ingress_bytes == parent.ingress_bytes


@pytest.mark.usefixtures("splitting")
def test_a_parent_is_terminal_once_all_its_children_are_and_costs_nothing_meanwhile(
    stack, listener
):
    listener.status = 500
    [did] = send(stack, zipped(a=b"1", b=b"2"))
    first, second = stack.deltafile(did).child_dids
    stack.run_for(5)
    stack.calls.clear()
    stack.run_for(70)
    assert "action" not in {call.function for call in stack.calls}

    mutate(stack, "acknowledge", first)
    stack.run_for(5)
    assert not stack.deltafile(did).terminal
    listener.status = 200
    mutate(stack, "resume", second)
    stack.run_for(10)
    assert stack.deltafile(did).terminal


@pytest.mark.usefixtures("splitting")
def test_a_split_that_breaks_off_makes_each_child_once_and_cannot_be_cancelled(stack, listener):
    did = stack.ingest("in", zipped(a=b"1", b=b"2", c=b"3"))
    children = []

    def die_at_the_second_child(call, proceed):
        if call.params.get("Item", {}).get("did", {"S": did}) != {"S": did}:
            children.append(call)
            if len(children) == 2:
                raise RuntimeError("died")
        return proceed()

    stack.interceptors.append(die_at_the_second_child)
    stack.settle(allow_failures=True)
    assert "already being split" in mutate(stack, "cancel", did)["error"]
    stack.run_for(20)

    assert sorted(listener.delivered) == [b"1", b"2", b"3"]
    assert len(stack.deltafile(did).child_dids) == 3


@pytest.mark.usefixtures("splitting")
def test_a_split_past_the_limit_is_an_error(stack, monkeypatch):
    monkeypatch.setattr(limits, "SPLIT_CHILDREN", 1)

    [did] = send(stack, zipped(a=b"1", b=b"2"))

    failed = stack.deltafile(did).flows[1].actions[-1]
    assert failed.error_cause == "Invalid action event received"
    assert failed.error_context == "The split has 2 children; the limit is 1"


def test_a_full_group_joins_at_once(stack, listener):
    joining(stack, listener, maxNum=3)
    dids = send(stack, b"a", b"b")
    assert steps(stack.deltafile(dids[0]).flows[1])[-1] == ("Merge", "JOINING")

    dids += send(stack, b"c", b"next")

    [child_did] = {child for did in dids for child in stack.deltafile(did).child_dids}
    child = stack.deltafile(child_did)
    assert listener.delivered == [b"abc"]
    assert (child.name, child.data_source) == ("joined:glue", "joined:glue")
    assert (child.parent_dids, child.ingress_bytes) == (dids[:3], 0)
    assert steps(child.flows[0]) == [("Merge", "COMPLETE"), ("After", "COMPLETE")]
    assert child.metadata(child.flows[0]) == {}
    assert [stack.deltafile(did).flows[1].actions[-1].state for did in dids] == [
        *["JOINED"] * 3,
        "JOINING",
    ]


def test_ten_files_that_arrive_at_once_make_one_child(stack, listener):
    joining(stack, listener, maxNum=10)
    dids = [stack.ingest("in", b"x") for _ in range(10)]
    records = []
    while batch := stack.queues["action"].receive():
        records += batch
    together = Barrier(10)

    def work(record):
        together.wait()
        stack.queues["action"].deliver([record])

    with ThreadPoolExecutor(10) as workers:
        list(workers.map(work, records))
    stack.settle()

    assert listener.delivered == [b"x" * 10]
    assert len({tuple(stack.deltafile(did).child_dids) for did in dids}) == 1


def test_groups_are_kept_apart_by_metadata_and_join_at_their_deadline(stack, listener):
    joining(stack, listener, metadataKey="team")
    send(stack, b"r1", b"r2", metadata={"team": "red"})
    send(stack, b"none")

    stack.run_for(15)
    assert listener.delivered == []
    stack.run_for(5)
    assert sorted(listener.delivered) == [b"none", b"r1r2"]


def test_too_few_by_the_deadline_fail_and_a_resumed_parent_enters_a_new_group(stack, listener):
    joining(stack, listener, minNum=2, maxNum=2)
    [did] = send(stack, b"a")
    stack.run_for(20)

    failed = stack.deltafile(did).flows[1].actions[-1]
    assert failed.error_cause == "Failed join"
    assert failed.error_context == "Join incomplete: Timed out after receiving 1 of 2 files"
    send(stack, b"b")
    mutate(stack, "resume", did)
    stack.settle()
    assert listener.delivered == [b"ba"]


def test_a_cancelled_parent_is_left_out(stack, listener):
    joining(stack, listener)
    first, second = send(stack, b"a", b"b")

    assert mutate(stack, "cancel", first)["success"]
    stack.run_for(20)

    assert listener.delivered == [b"b"]
    assert (stack.deltafile(first).stage, stack.deltafile(first).child_dids) == ("CANCELLED", [])
    assert stack.deltafile(second).stage == "COMPLETE"


def test_a_parent_that_left_and_was_deleted_does_not_harm_the_child(stack, listener):
    joining(stack, listener)
    first, _ = send(stack, b"a", b"b")
    mutate(stack, "cancel", first)
    wiring().deltafiles.delete(stack.deltafile(first))

    stack.run_for(20)

    assert listener.delivered == [b"b"]


def test_a_parent_that_is_terminated_and_resumed_into_its_group_joins_once(stack, listener):
    joining(stack, listener)
    [did] = send(stack, b"a")
    stack.graphql('mutation { terminateAllWithError(cause: "Stop") { count } }')
    assert mutate(stack, "resume", did)["success"]
    stack.settle()
    send(stack, b"b")

    stack.run_for(20)

    assert listener.delivered == [b"ab"]


def test_the_child_of_a_join_waits_at_a_paused_flow(stack, listener):
    joining(stack, listener)
    [did] = send(stack, b"a")
    set_state(stack, "TRANSFORM", "glue", "PAUSED")
    stack.run_for(20)

    [child] = stack.deltafile(did).child_dids
    assert (stack.deltafile(did).stage, stack.deltafile(child).paused) == ("COMPLETE", True)
    set_state(stack, "TRANSFORM", "glue", "RUNNING")
    stack.run_for(5)
    assert listener.delivered == [b"a"]

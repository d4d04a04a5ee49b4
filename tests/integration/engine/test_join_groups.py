"""Who is in a join group, and when too few is a failure."""

import pytest

from domain import limits
from domain.engine.updates import update
from functions.wiring.core import wiring
from tests.integration.engine.test_split_and_join import joining, send
from tests.integration.proof import topology
from tests.integration.proof.checks import check
from tests.integration.proof.recovery import recover
from tests.integration.proof.simulation import opened
from tests.support.flows import set_state, source


@pytest.mark.parametrize("order", [("in", "trial"), ("trial", "in")])
def test_a_test_file_is_not_joined_with_a_real_one(stack, listener, order):
    joining(stack, listener)
    source(stack, "trial", "raw")
    stack.graphql('mutation { enableRestDataSourceTestMode(name: "trial") }')
    for name in order:
        stack.ingest(name, name.encode())
        stack.settle()

    stack.run_for(20)

    assert listener.delivered == [b"in"]


def test_a_group_that_an_earlier_release_mixed_is_sorted_out(stack, listener):
    joining(stack, listener)
    did, _ = send(stack, b"test", b"real")
    update(wiring(), stack.deltafile(did), lambda f: setattr(f.flows[1], "test_mode_reason", "in"))

    stack.run_for(40)

    assert listener.delivered == [b"real"]


@pytest.mark.parametrize("paused_for", [15, 45])
def test_a_join_waits_for_the_files_that_its_paused_flow_holds(stack, listener, paused_for):
    """The deadline comes just as the flow is started again, or well before."""
    joining(stack, listener, minNum=5, maxNum=5)
    dids = send(stack, b"a", b"b", b"c")
    set_state(stack, "TRANSFORM", "glue", "PAUSED")
    dids += send(stack, b"d", b"e")
    stack.run_for(paused_for)

    set_state(stack, "TRANSFORM", "glue", "RUNNING")
    stack.run_for(10)

    assert [sorted(body) for body in listener.delivered] == [list(b"abcde")]
    assert {stack.deltafile(did).stage for did in dids} == {"COMPLETE"}


def test_too_few_fail_once_the_flow_has_run_for_a_groups_time(stack, listener):
    joining(stack, listener, minNum=5, maxNum=5)
    [did] = send(stack, b"a")
    set_state(stack, "TRANSFORM", "glue", "PAUSED")
    stack.run_for(25)
    assert stack.deltafile(did).paused

    set_state(stack, "TRANSFORM", "glue", "RUNNING")
    stack.run_for(25)

    assert stack.deltafile(did).flows[1].error_cause == "Failed join"


def test_a_group_of_large_records_is_joined_before_it_outgrows_a_worker(
    stack, listener, monkeypatch
):
    monkeypatch.setattr(limits, "JOIN_RECORD_BYTES", 25_000, raising=False)
    joining(stack, listener)

    send(stack, b"a", b"b", b"c", b"d", b"e", metadata={"pad": "x" * 5000})

    assert [len(body) for body in listener.delivered] == [4]


@pytest.mark.parametrize("most", [4, 100])
def test_a_burst_enters_in_few_transactions_and_overfills_no_group(most):
    with opened() as (world, users):
        topology.save_glue(world, maxNum=most)
        for _ in range(20):
            users.send("join")
        recover(world)

        check(world, users)
        sizes = [delivery.body.count(b";") for delivery in world.deliveries]
        assert sizes == ([4] * 5 if most == 4 else [20])
        assert [call.operation for call in world.calls].count("TransactWriteItems") <= 2.5 * 20

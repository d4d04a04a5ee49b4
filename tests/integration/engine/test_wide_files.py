"""The branches of a wide fan-out share their reads and writes of its record."""

import pytest
from msgspec.structs import replace

from domain.errors import TryLater
from functions.wiring.core import Wiring, wiring
from tests.integration.engine.test_lasting_faults import throttle, wait, writes_a_record
from tests.support.flows import action, sink, source

SINKS = 40


def fan_out(stack, count):
    """Copies of one sink, since saving each through the API is slow."""

    def copy(configuration):
        sinks = configuration.flows["DATA_SINK"]
        for name in (f"out-{number}" for number in range(1, count)):
            sinks[name] = replace(sinks["out"], plan=replace(sinks["out"].plan, name=name))

    source(stack, "in", "raw")
    sink(stack, "out", "raw", action("egress.FilterEgress"))
    wiring().configuration.change(copy)


@pytest.fixture
def runs(stack, monkeypatch):
    """The sinks that have run. `runs.before` maps a sink to what happens as it starts."""

    class Runs(list):
        pass

    def run(wiring, action, invocation):
        runs.before.get(invocation.flow_name, lambda: None)()
        runs.append(invocation.flow_name)
        return run_action(wiring, action, invocation)

    runs, run_action = Runs(), Wiring.run_action
    runs.before = {}
    monkeypatch.setattr(Wiring, "run_action", run)
    fan_out(stack, SINKS)
    return runs


def test_a_batch_of_branches_is_one_write(stack, runs):
    did = stack.ingest("in")
    stack.settle()

    file = stack.deltafile(did)
    assert (file.stage, len(runs), len(set(runs))) == ("COMPLETE", SINKS, SINKS)
    # The first twenty flows could be all that a file has, so they are written one by one.
    assert file.storage.version <= 1 + 20 + 2


def test_a_slow_branch_is_followed_by_a_fresh_look_at_the_file(stack, runs):
    did = stack.ingest("in")

    def cancelled_meanwhile():
        stack.graphql(f'mutation {{ cancel(dids: ["{did}"]) {{ success }} }}')
        stack.clock.advance(2)

    runs.before["out-33"] = cancelled_meanwhile
    stack.settle()

    assert runs[-1] == "out-33"


def test_a_branch_that_fails_or_is_put_off_loses_none_of_the_others(stack, runs):
    def once(name, fault):
        def happen():
            del runs.before[name]
            raise fault

        runs.before[name] = happen

    stack.allow_failures = True
    once("out-22", TryLater("throttled"))
    once("out-25", MemoryError())
    did = stack.ingest("in")

    wait(stack, 15)

    assert (stack.deltafile(did).stage, len(set(runs))) == ("COMPLETE", SINKS)


def test_branches_whose_write_keeps_failing_run_only_once_more(stack, runs):
    stack.allow_failures = True
    stack.ingest("in")
    throttle(stack, writes_a_record)

    wait(stack, 15)

    assert max(map(runs.count, runs)) == 3

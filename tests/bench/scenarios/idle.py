"""The tick of a stack with nothing to do, through every turn of its rotation."""

from collections import Counter

from domain.services.tick.sweep import TICK_SECONDS
from functions.wiring.core import wiring
from tests.bench.meter import metered
from tests.bench.scenarios import passthrough
from tests.support import flows, plugins
from tests.support.listener import Listener
from tests.support.stack import Stack

TURNS = 60


def run(report):
    held = 50 if report.quick else 300
    report.heading(f"Idle tick: the most in any of the {TURNS} turns of its rotation")
    with Listener() as listener, Stack() as stack:
        passthrough.set_up(stack, listener)
        stack.tick()  # the first one stores the shard count
        _line(report, stack, "three running flows")
        plugins.FakePlugin(stack)
        assert plugins.install(stack)["success"]
        _line(report, stack, "and a plugin")
        for number in range(20):
            poll = flows.action("ingress.SmokeTestIngress")
            flows.timed(stack, f"timed-{number}", "timed", poll, "0 0 0 29 2 *")
        stack.tick()  # the first one stores when each is due
        _line(report, stack, "and 20 timed sources that are not due")
        flows.set_state(stack, "TRANSFORM", "passthrough-transform", "PAUSED")
        for _ in range(held):
            passthrough.ingest(stack)
        stack.settle()
        assert stack.graphql("{ deltaFileStats { pausedCount } }") == {
            "deltaFileStats": {"pausedCount": held}
        }
        stack.clock.advance(3600)  # long enough for anything that waits to fall due
        _line(report, stack, f"and {held} files held at a paused flow")


def rotation(stack):
    """The usage of each turn, with that of whatever it sends to the other functions."""
    for _ in range(TURNS):
        with metered(stack) as usage:
            stack.run_for(TICK_SECONDS)
        yield usage


def _line(report, stack, work):
    turns = list(rotation(stack))
    most = Counter()
    for usage in turns:
        most |= usage.by_function["tick"]
    report.line(
        work,
        calls=(most["calls"], wiring().settings.shards + 4),
        round_trips=most["round trips"],
        read_units=most["read units"],
        others_calls_in_all=sum(usage.total("calls", without="tick") for usage in turns),
    )

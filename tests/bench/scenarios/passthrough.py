"""A 1 KB file through a source, a one-action transform and a sink."""

from unittest.mock import patch

from functions.wiring.core import wiring
from tests.bench.meter import metered
from tests.support import flows, policies
from tests.support.listener import Listener
from tests.support.stack import Stack

SOURCE = "passthrough-source"
BODY = b"x" * 1024
FULL_BATCH_FILES = 60

_FILES = 10
_KEY_UNITS_A_SECOND = 1000


def set_up(stack, listener):
    flows.source(stack, SOURCE, "passthrough-in")
    delay = flows.action("delay.Delay", minDelayMS=0, maxDelayMS=0)
    flows.transform(stack, "passthrough-transform", "passthrough-in", "passthrough-out", delay)
    flows.sink(stack, "passthrough-sink", "passthrough-out", listener.url)


def ingest(stack):
    return stack.ingest(SOURCE, BODY, name="orders-2026-03-02.csv")


def pass_one(stack):
    ingest(stack)
    while stack.deliver():
        stack.clock.advance(0.25)
    stack.index()


def one_change_to_a_batch(stack):
    """The worst batching, as at a file a second."""
    return patch.object(stack.streams["index"], "batch_size", 1)


def age_off(stack):
    policies.run_passes(stack, after=wiring().settings.age_off_days * 24 * 3600 + 1)
    assert not policies.stored_objects(stack)


def pass_a_full_batch(stack):
    for _ in range(FULL_BATCH_FILES):
        ingest(stack)
        stack.deliver("action")
    stack.index()


def run(report):
    report.heading(f"Passthrough, for each of {_FILES} files, each change in a batch of its own")
    with Listener() as listener, Stack() as stack, one_change_to_a_batch(stack):
        set_up(stack, listener)
        with metered(stack) as flowing:
            for _ in range(_FILES):
                pass_one(stack)
        assert stack.graphql("{ totalCount }") == {"totalCount": _FILES}
        with metered(stack) as deleting:
            age_off(stack)
        assert len(listener.delivered) == _FILES
    for work, usages, units, calls in (
        ("until it is delivered", [flowing], None, 12),
        ("from ingress to deletion", [flowing, deleting], 16, None),
    ):
        others = sum(each.total("calls", without=("index", "history")) for each in usages)
        report.line(
            work,
            write_units=(sum(each.total("write units") for each in usages) / _FILES, units),
            index_calls=sum(each.by_function["index"]["calls"] for each in usages) / _FILES,
            other_calls=(others / _FILES, calls),
        )
    _under_load(report)


def _under_load(report):
    """With one shard, a key's units for a file say how many files a second each shard can take."""
    report.heading(f"Passthrough under load, {FULL_BATCH_FILES} files to a stream batch, one shard")
    with Listener() as listener, Stack(Shards=1) as stack:
        set_up(stack, listener)
        with metered(stack) as usage:
            pass_a_full_batch(stack)
    for table in sorted({table for table, _ in usage.by_key}):
        units = [n / FULL_BATCH_FILES for (each, _), n in usage.by_key.items() if each == table]
        report.line(
            table,
            write_units=sum(units),
            on_one_key=max(units),
            files_a_second=round(_KEY_UNITS_A_SECOND / max(units)),
        )
    report.line("the index function", round_trips=usage.by_function["index"]["round trips"])

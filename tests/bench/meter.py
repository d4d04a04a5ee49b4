"""Meters the AWS calls that the handlers make."""

import heapq
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch

from functions.wiring.core import wiring
from infra.system import _THREADS
from tests.bench import billing


@dataclass
class Usage:
    """What each function used.

    The measures are invocations, round trips, calls, read units, write units, s3 reads, s3 writes
    and sqs requests.
    """

    by_function: defaultdict[str, Counter] = field(default_factory=lambda: defaultdict(Counter))
    by_key: Counter = field(default_factory=Counter)
    """Write units, by table or index and by partition key."""
    round_trips: int = 0
    """The longest chain of calls in which each waits for the one before."""

    def total(self, measure, *, without=()):
        left_out = [without] if isinstance(without, str) else without
        return sum(used[measure] for name, used in self.by_function.items() if name not in left_out)


@contextmanager
def metered(stack):
    """`with metered(stack) as usage:` counts what the handlers do inside the block."""
    usage = Usage()

    def meter(call, proceed):
        used = usage.by_function[call.function]
        dynamodb = call.service == "dynamodb"
        targets = billing.targets(call) if dynamodb else []
        before = [billing.stored(*target) for target in targets]
        try:
            return proceed()
        finally:
            usage.round_trips += 1
            used.update(billing.requests(call), calls=1)
            used["read units"] += billing.read_units(call) if dynamodb else 0
            for (table, key), old in zip(targets, before, strict=True):
                transactional = call.operation == "TransactWriteItems"
                new = billing.stored(table, key)
                units = billing.write_units(table, key, old, new, transactional=transactional)
                used["write units"] += units.total()
                usage.by_key.update(units)

    def counted(name, handler, event):
        before = usage.round_trips
        try:
            return handler(event)
        finally:
            usage.by_function[name].update(
                {"invocations": 1, "round trips": usage.round_trips - before}
            )

    def side_by_side(work, items):
        """Runs them in turn, and counts round trips as the deployed pool of threads would wait."""
        free_at, results = [usage.round_trips] * _THREADS, []
        for item in items:
            usage.round_trips = heapq.heappop(free_at)
            results.append(work(item))
            heapq.heappush(free_at, usage.round_trips)
        usage.round_trips = max(free_at)
        return results

    handlers = {name: partial(counted, name, each) for name, each in stack.handlers.items()}
    stack.interceptors.append(meter)
    try:
        with (
            patch.object(wiring().tail, "parallel", side_by_side),
            patch.object(wiring(), "parallel", side_by_side),
            patch.dict(stack.handlers, handlers),
        ):
            yield usage
    finally:
        stack.interceptors.remove(meter)
        stack.calls.clear()  # they hold every reply

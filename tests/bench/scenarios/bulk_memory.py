"""The most that a bulk worker allocates for one message, at two sizes of job ten times apart."""

import tracemalloc
from datetime import timedelta
from unittest.mock import patch

from functions.wiring.core import Wiring, rewire
from tests.bench.loading import load
from tests.integration.jobs.outage import Jobs, tally
from tests.integration.search.samples import at, deltafile, flow
from tests.support.stack import Stack

_SIZES = (1_000, 10_000)
_BUDGET_MB = 32


def run(report):
    report.heading(
        "Bulk acknowledge: a worker's peak allocation, with the emulator's for its calls"
    )
    for size in _SIZES[:1] if report.quick else _SIZES:
        with Stack() as stack, patch("infra.search.marks.GRACE", timedelta()):
            errored = (flow("clean", "ERROR", cause="Timed out", time=at(n)) for n in range(size))
            load(deltafile(each, time=each.created) for each in errored)
            report.line(f"{size:,} errors", MB=(max(_peaks(stack, size)) / 1e6, _BUDGET_MB))


def _peaks(stack, size):
    """The clock stands still, so the paced job selects every file and changes one chunk."""
    rewire(Wiring(stack.clock))  # with threads, which hold more at once
    jobs = Jobs(stack)
    jobs.start("PIN", {"dids": [deltafile().did]})
    stack.settle()  # the imports are done
    stack.runs_while_waiting = []
    job = jobs.start("ACKNOWLEDGE", {"stage": "ERROR"}, ratePerSecond=100)
    while records := stack.queues["bulk"].receive():
        tracemalloc.start()
        stack.queues["bulk"].deliver(records)
        yield tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        stack.calls.clear()
        stack.index()
    job = jobs.get(job)
    assert (tally(job), job["selecting"]) == (("RUNNING", size, 100, 0), False)

"""A bulk acknowledge, at two sizes ten times apart."""

from tests.bench.loading import load
from tests.bench.meter import metered
from tests.integration.jobs.outage import Jobs, tally
from tests.integration.search.samples import at, deltafile, flow
from tests.support.stack import Stack

_SIZES = (1_000, 10_000)


def run(report):
    report.heading("Bulk acknowledge: for each file, outside the index function")
    for size in _SIZES[:1] if report.quick else _SIZES:
        with Stack() as stack:
            errored = (
                flow("normalize", "ERROR", cause="Timed out", time=at(n)) for n in range(size)
            )
            load(deltafile(each, time=each.created) for each in errored)
            usage = _acknowledge(stack, size)
        report.line(
            f"{size:,} errors",
            calls=(usage.total("calls", without="index") / size, 1.2),
            read_units=usage.total("read units", without="index") / size,
            write_units=usage.total("write units", without="index") / size,
        )


def _acknowledge(stack, size):
    """The index meets the job's probes and then rests, so its second pass rereads every row."""
    jobs = Jobs(stack)
    stack.runs_while_waiting = []
    with metered(stack) as usage:
        job = jobs.start("ACKNOWLEDGE", {"stage": "ERROR"}, reason="Outage")
        stack.deliver("bulk")
        stack.index()
        while stack.deliver("bulk"):
            stack.calls.clear()
    assert tally(jobs.get(job)) == ("COMPLETE", size, size, 0)
    return usage

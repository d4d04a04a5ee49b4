"""CPU time and memory of the built functions, at a usual size and at ten times that."""

import io
import time
import zipfile

from infra.system import SystemClock
from tests.bench import built
from tests.bench.loading import load
from tests.bench.meter import metered
from tests.integration.jobs.outage import Jobs, tally
from tests.integration.search.samples import at, deltafile, flow
from tests.support import flows
from tests.support.stack import Stack

NEEDS_LINUX = True

_MOST_GROWTH = 12.5  # ten times, and a quarter more for noise
_LEAST_MB = 1  # the allocator hides less than this
_WARM_UP = 2
_THE_END = {"rules": [{"topic": "nobody"}], "defaultRule": {"defaultBehavior": "FILTER"}}


def run(report):
    report.heading("Growth at ten times the size: CPU in ms, and MB above the warm function's")
    for work, function, prepare, usual in (
        ("a split into {:,} children", "action", _split, 100),
        ("a join of {:,} parents", "action", _join, 30),
        ("a chain of {:,} flows", "action", _chain, 3),
        ("a job of {:,} files", "bulk", _job, 200),
    ):
        usual = max(3, usual // 5) if report.quick else usual
        cpu, memory = _measure(function, prepare, usual)
        report.line(work.format(usual), cpu=round(cpu), memory=round(memory, 1))
        more_cpu, more_memory = _measure(function, prepare, 10 * usual)
        report.line(
            work.format(10 * usual),
            cpu=round(more_cpu),
            memory=(round(more_memory, 1), round(_MOST_GROWTH * max(memory, _LEAST_MB), 1)),
            cpu_growth=(more_cpu / cpu, _MOST_GROWTH),
        )
    for size in (3, 30):  # each step writes the whole record, which is a flow longer each time
        with Stack() as stack:
            _chain(stack, "measured", size)
            with metered(stack) as usage:
                stack.ingest("measured")
                _act(stack)
        report.line(f"a chain of {size} flows", write_units=usage.total("write units"))


def _measure(function, prepare, size):
    with Stack(SystemClock()) as stack, built.apart(stack, function) as process:
        prepare(stack, "warm-up", _WARM_UP)
        warmed = len(process.invocations)
        repeats = prepare(stack, "measured", size) or 1
        *_, last = invocations = process.invocations[warmed:]
    cpu = sum(each.cpu_ms for each in invocations) / repeats
    return cpu, last.peak_mb - process.invocations[warmed - 1].peak_mb


def _act(stack):
    """The index is left behind, since no file's progress depends on it."""
    while stack.deliver("action"):
        pass


def _split(stack, name, size):
    flows.source(stack, name, name)
    unzip, split = flows.action("compress.Decompress"), flows.action("split.Split")
    flows.transform(stack, name, name, _THE_END, unzip, split)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for number in range(size):
            writer.writestr(f"part-{number}.txt", "x" * 100)
    did = stack.ingest(name, archive.getvalue(), name="parts.zip")
    _act(stack)
    stack.tick()  # has the parent look at its children
    _act(stack)
    parent = stack.deltafile(did)
    assert (len(parent.child_dids), parent.terminal) == (size, True)


def _join(stack, name, size):
    flows.source(stack, name, name)
    merge = flows.action("merge.Merge", join={"maxAge": "PT1H", "maxNum": size})
    flows.transform(stack, name, name, _THE_END, merge)
    dids = [stack.ingest(name) for _ in range(size)]
    _act(stack)
    child = stack.deltafile(stack.deltafile(dids[0]).child_dids[0])
    assert (len(child.parent_dids), child.stage) == (size, "COMPLETE")


def _chain(stack, name, size):
    """One file is too quick to time, so it gives how many it sent."""
    flows.source(stack, name, f"{name}-0")
    for number in range(size):
        step = flows.action("metadata.ModifyMetadata", addOrModifyMetadata={"step": str(number)})
        publish = f"{name}-{number + 1}" if number + 1 < size else _THE_END
        flows.transform(stack, f"{name}-{number}", f"{name}-{number}", publish, step)
    dids = [stack.ingest(name) for _ in range(10)]
    _act(stack)
    assert all(len(stack.deltafile(did).flows) == size + 1 for did in dids)
    assert all(stack.deltafile(did).stage == "COMPLETE" for did in dids)
    return len(dids)


def _job(stack, name, size):
    errored = (flow(name, "ERROR", cause="Timed out", time=at(n)) for n in range(size))
    load(deltafile(each, source=name, time=each.created) for each in errored)
    jobs, stack.runs_while_waiting = Jobs(stack), []
    job = jobs.start("ACKNOWLEDGE", {"dataSources": [name]}, reason="Outage")
    stack.deliver("bulk")
    stack.index()
    while not jobs.get(job)["finished"]:
        if not stack.deliver("bulk"):
            stack.index()
            time.sleep(0.1)
    assert tally(jobs.get(job)) == ("COMPLETE", size, size, 0)

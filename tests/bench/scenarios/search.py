"""What searches read in DynamoDB, at two table sizes ten times apart."""

import time
from functools import partial
from random import Random
from uuid import UUID

from domain.model.flow import FlowType
from functions.api.scalars import format_time
from tests.bench.loading import load
from tests.bench.meter import metered
from tests.bench.scenarios import passthrough
from tests.integration.search.samples import at, deltafile, dids_in, flow, found, search
from tests.support.listener import Listener
from tests.support.served import Served, eventually
from tests.support.stack import Stack

_SIZES = (2_000, 20_000)
_FLOWS = 20

_TROUBLED = {
    "stage ERROR": {"stage": "ERROR"},
    "unacknowledged, in a time range": {
        "errorAcknowledged": False,
        "modifiedAfter": format_time(at(0)),
    },
    "part of a cause": {"errorCause": "FAILED TO"},
    "paused": {"paused": True},
}
_COUNTERS = {
    "deltaFileStats": "{ totalCount inFlightCount inFlightBytes pausedCount oldestInFlightDid }",
    "totalCount": "",
    "countUnacknowledgedErrors": "",
    "annotationKeys": "",
    "errorSummaryByMessage": "{ totalCount countPerMessage { message count } }",
    "errorSummaryByFlow": "{ totalCount countPerFlow { flow count } }",
    "filteredSummaryByFlow": "{ totalCount countPerFlow { flow count } }",
}


def files(first, stop):
    random = Random(first)
    for number in range(first, stop):
        when = at(number)
        state = random.choices(["COMPLETE", "ERROR", "FILTERED", "PAUSED"], [83, 10, 3, 4])[0]
        cause = f"Failed to parse the document: unexpected token in field {random.randrange(5)}"
        name = f"normalize-records-{random.randrange(_FLOWS)}"
        flows = [flow(name, state, cause=cause, time=when, publish_topics=["normalized"])]
        if state == "COMPLETE":
            flows.append(flow("deliver-to-warehouse", type=FlowType.DATA_SINK, time=when))
        yield deltafile(
            *flows,
            did=str(UUID(int=random.getrandbits(128))),
            source=random.choices(["orders", "logs"], [3, 1])[0],
            name=f"export-{number:06}-{random.randbytes(4).hex()}.json",
            time=when,
            size=random.randrange(10**6),
            annotations={"region": "north"},
        )


def run(report):
    with Listener() as listener, Stack() as stack:
        passthrough.set_up(stack, listener)
        loaded = 0
        for size in _SIZES[:1] if report.quick else _SIZES:
            load(files(loaded, size))
            stack.clock.advance(60)
            stack.merge()
            loaded = size
            report.heading(f"Search among {size:,} DeltaFiles, warm, at one file a second")
            _flow_for(stack, 10)
            for work, filter in _TROUBLED.items():
                reply, usage = _warm(stack, partial(search, stack, filter=filter, counted=False))
                assert len(dids_in(reply)) == 50
                _line(report, f"a page of 50: {work}", usage, 100, 4)
            reply, usage = _warm(stack, partial(search, stack, counted=False))
            _line(report, "a page of 50: no filter", usage)
            for name, selection in _COUNTERS.items():
                _, usage = _warm(stack, partial(stack.graphql, f"{{ {name} {selection} }}"))
                _line(report, name, usage, 50)
    _delay(report)


def _flow_for(stack, seconds):
    with passthrough.one_change_to_a_batch(stack):
        for _ in range(seconds):
            passthrough.pass_one(stack)
            stack.clock.advance(0.75)


def _warm(stack, ask):
    """Asked again after five seconds, as the console does."""
    ask()
    _flow_for(stack, 5)
    with metered(stack) as usage:
        return ask(), usage


def _line(report, work, usage, units=None, trips=None):
    report.line(
        work,
        calls=usage.total("calls"),
        round_trips=(usage.round_trips, trips),
        read_units=(usage.total("read units"), units),
    )


def _delay(report):
    report.heading("From ingress until a search finds the file, on `serve`: the worst of ten")
    with Listener() as listener, Served() as served:
        passthrough.set_up(served, listener)
        delays = []
        for _ in range(10):
            did = passthrough.ingest(served)
            began = time.monotonic()
            eventually(lambda did=did: did in found(served))
            delays.append(time.monotonic() - began)
    report.line("a change is searchable", seconds=(max(delays), 2))

"""Each shape of query, at two table sizes ten times apart."""

from random import Random
from uuid import UUID

from domain.model.flow import FlowType
from functions.api.scalars import format_time
from tests.bench.loading import load
from tests.bench.meter import metered
from tests.integration.search.samples import at, deltafile, dids_in, flow, search
from tests.support.stack import Stack

_SIZES = (2_000, 20_000)
_RARE = 60
"""How many files, the oldest, have the rare source and the rare annotation at either size."""
_FLOWS = 20

_INDEXED = {
    "no filter": {},
    "stage ERROR": {"stage": "ERROR"},
    "common source": {"dataSources": ["orders"]},
    "rare source": {"dataSources": ["rare"]},
    "common annotation": {"annotations": [{"key": "region", "value": "north"}]},
    "rare annotation": {"annotations": [{"key": "batch", "value": "rare"}]},
    "transform": {"transforms": ["normalize-records-3"]},
    "sink": {"dataSinks": ["deliver-to-warehouse"]},
    "topic": {"topics": ["raw"]},
    "unacknowledged, in a time range": {
        "errorAcknowledged": False,
        "modifiedAfter": format_time(at(0)),
    },
    "common source and rare annotation": {
        "dataSources": ["rare", "orders"],
        "annotations": [{"key": "batch", "value": "rare"}],
    },
}
_COUNTERS = {
    "deltaFileStats": "{ totalCount inFlightCount inFlightBytes pausedCount oldestInFlightDid }",
    "totalCount": "",
    "countUnacknowledgedErrors": "",
    "annotationKeys": "",
    "errorSummaryByFlow": "{ totalCount countPerFlow { flow count } }",
    "filteredSummaryByFlow": "{ totalCount countPerFlow { flow count } }",
}


def files(first, stop):
    random = Random(first)
    for number in range(first, stop):
        time, rare = at(number), number < _RARE
        state = random.choices(["COMPLETE", "ERROR", "FILTERED", "IN_FLIGHT"], [84, 10, 3, 3])[0]
        cause = f"Failed to parse the document: unexpected token in field {random.randrange(5)}"
        name = f"normalize-records-{random.randrange(_FLOWS)}"
        flows = [flow(name, state, cause=cause, time=time, publish_topics=["normalized"])]
        if state == "COMPLETE":
            flows.append(flow("deliver-to-warehouse", type=FlowType.DATA_SINK, time=time))
        yield deltafile(
            *flows,
            did=str(UUID(int=random.getrandbits(128))),
            source="rare" if rare else random.choices(["orders", "logs"], [3, 1])[0],
            name=f"export-{number:06}-{random.randbytes(4).hex()}.json",
            time=time,
            size=random.randrange(10**6),
            annotations={"batch": "rare"} if rare else {"region": "north"},
        )


def run(report):
    with Stack() as stack:
        loaded = 0
        for size in _SIZES[:1] if report.quick else _SIZES:
            load(files(loaded, size))
            loaded = size
            report.heading(f"Search, {size:,} DeltaFiles: pages of 50")
            _indexed(report, stack)
            _walked(report, stack)
            _counters(report, stack)


def _page(stack, **arguments):
    with metered(stack) as usage:
        reply = search(stack, **arguments)
    assert "errors" not in reply, reply["errors"]
    return reply, usage


def _line(report, work, usage, units=None, trips=None, **more):
    report.line(
        work,
        calls=usage.total("calls"),
        round_trips=(usage.round_trips, trips),
        read_units=(usage.total("read units"), units),
        **more,
    )


def _indexed(report, stack):
    by_created = {"field": "created", "direction": "ASC"}
    for work, filter in _INDEXED.items():
        reply, usage = _page(stack, filter=filter, counted=False)
        assert len(dids_in(reply)) == 50
        _, counting = _page(stack, filter=filter)
        added = counting.total("read units") - usage.total("read units")
        _line(report, work, usage, 100, 4, totalCount_adds=(added, 400))
    _, usage = _page(stack, filter=_INDEXED["sink"], orderBy=by_created, counted=False)
    _line(report, "sink, oldest created first", usage, 100, 4)
    deep, _ = _page(stack, offset=1500, counted=False)
    _, usage = _page(stack, after=deep["data"]["deltaFiles"]["nextCursor"], counted=False)
    _line(report, "no filter, page 32 by cursor", usage, 100, 4)


def _walked(report, stack):
    """These read an index as far as they must, so they have a read budget and no fixed cost."""
    by_size = {"field": "totalBytes", "direction": "DESC"}
    for work, arguments in {
        "substring of the oldest name": {"filter": {"nameFilter": {"name": "-000000-"}}},
        "substring of a cause": {"filter": {"errorCause": "FIELD 3"}},
        "stage ERROR, largest first": {"filter": {"stage": "ERROR"}, "orderBy": by_size},
    }.items():
        reply, usage = _page(stack, counted=False, **arguments)
        assert dids_in(reply)
        _line(report, work, usage)
    with metered(stack) as usage:
        stack.graphql("{ errorSummaryByMessage { countPerMessage { message count } } }")
    _line(report, "errorSummaryByMessage", usage)


def _counters(report, stack):
    for name, selection in _COUNTERS.items():
        with metered(stack) as usage:
            stack.graphql(f"{{ {name} {selection} }}")
        _line(report, name, usage, 20)

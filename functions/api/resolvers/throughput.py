"""How much went through."""

from datetime import datetime, timedelta
from typing import Any

from domain.search.questions import Bucket, Grouping
from domain.search.rows import time_at
from domain.search.throughput import throughput
from functions.api.binding import field, query
from functions.api.call import Call
from functions.api.resolvers.search import reading


@query("throughput")
def throughput_of(
    call: Call,
    until: datetime | None = None,
    interval: str | None = None,
    by: str | None = None,
    **rest: Any,
) -> list[Bucket]:
    return throughput(
        reading(call, "throughput"),
        rest.pop("from"),
        until,
        interval=timedelta(**{f"{interval.lower()}s": 1}) if interval else None,
        by=Grouping(by) if by else None,
        **rest,
    )


@field("Throughput", "start")
def start(bucket: Bucket, call: Call) -> datetime:
    return time_at(bucket.start)


@field("Throughput", "p95Ms")
def p95_ms(bucket: Bucket, call: Call) -> float | None:
    return bucket.p95_ms

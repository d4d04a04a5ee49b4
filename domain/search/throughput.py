"""How much went through, and how long it took."""

from datetime import datetime, timedelta

from domain.errors import Refused
from domain.search.questions import Bucket, Grouping, Throughput
from domain.search.reading import Reading
from domain.search.rows import ALL_TIME, millis


def throughput(
    reading: Reading,
    start: datetime,
    stop: datetime | None = None,
    *,
    interval: timedelta | None = None,
    by: Grouping | None = None,
    annotation: str | None = None,
    data_sources: list[str] | None = None,
) -> list[Bucket]:
    if stop and stop <= start:
        raise Refused("`until` must be later than `from`")
    if (by is Grouping.ANNOTATION) != (annotation is not None):
        raise Refused("`by: ANNOTATION` and `annotation`, which names the key, go together")
    asked = Throughput(
        start=millis(start),
        stop=millis(stop) if stop else ALL_TIME.stop,
        interval_ms=interval // timedelta(milliseconds=1) if interval else None,
        by=by,
        annotation=annotation or "",
        data_sources=data_sources or [],
    )
    return sorted(
        reading.ask(asked).buckets,
        key=lambda each: (each.start, each.label is None, each.label or "", each.flow_type or ""),
    )

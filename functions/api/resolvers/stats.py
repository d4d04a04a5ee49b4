"""Counts over all DeltaFiles."""

from functools import cached_property

from domain.search import stats
from domain.search.reading import Reading
from functions.api.binding import query
from functions.api.call import Call
from functions.api.resolvers.search import reading


class _Stats:
    def __init__(self, source: Reading) -> None:
        totals = stats.totals(source)
        self.total_count = totals["all"]
        self.in_flight_count = totals["in flight"]
        self.in_flight_bytes = totals["bytes in flight"]
        self.warm_queued_count = totals["warm"]
        self.cold_queued_count = self.rate_limited_count = totals["cold"]
        self.paused_count = totals["paused"]
        self._source = source

    @cached_property
    def _oldest(self) -> stats.Waiting | None:
        waiting = self.warm_queued_count + self.cold_queued_count
        return stats.oldest_waiting(self._source) if waiting else None

    @property
    def oldest_in_flight_created(self) -> object:
        return self._oldest and self._oldest.queued

    @property
    def oldest_in_flight_did(self) -> object:
        return self._oldest and self._oldest.did


@query("deltaFileStats")
def delta_file_stats(call: Call) -> _Stats:
    return _Stats(reading(call, "deltaFileStats"))


@query("totalCount")
def total_count(call: Call) -> int:
    return stats.total_count(reading(call, "totalCount"))


@query("countUnacknowledgedErrors")
def count_unacknowledged_errors(call: Call) -> int:
    return stats.unacknowledged_files(reading(call, "countUnacknowledgedErrors"))


@query("annotationKeys")
def annotation_keys(call: Call) -> list[str]:
    return stats.annotation_keys(reading(call, "annotationKeys"))

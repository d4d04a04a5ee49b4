"""Answers that come from the counters, or from the head of one lane."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from domain.model.deltafile import DeltaFile, DeltaFileStage
from domain.ports import Clock
from domain.search import counts, terms
from domain.search.facts import window
from domain.search.ports import Position, Stretch
from domain.search.reading import Reading

# A few, because the first may have moved on since it was posted.
_HEAD = 5
_RECOUNT_AFTER = timedelta(seconds=5)


@dataclass(frozen=True)
class Waiting:
    queued: datetime
    did: str


def totals(reading: Reading) -> Counter[str]:
    return reading.counters(counts.TOTALS)[()]


def files_in(totals: Counter[str]) -> int:
    return sum(totals[stage] for stage in DeltaFileStage)


def total_count(reading: Reading) -> int:
    return files_in(totals(reading))


def annotation_keys(reading: Reading) -> list[str]:
    keys = reading.counters(counts.ANNOTATION_KEY)
    return sorted(key for (key,), amounts in keys.items() if amounts["files"])


class RecentErrorCounts:
    """A source's unacknowledged errors, counted at most every few seconds."""

    def __init__(self, open_reading: Callable[[], Reading], clock: Clock) -> None:
        self._open_reading, self._clock = open_reading, clock
        self._known: dict[str, tuple[datetime, int]] = {}

    def __call__(self, data_source: str) -> int:
        known, now = self._known, self._clock.now()
        if data_source not in known or now - known[data_source][0] >= _RECOUNT_AFTER:
            counters = self._open_reading().counters(counts.counter_key(counts.SOURCE, data_source))
            known[data_source] = now, counters[data_source,]["unacknowledged"]
        return known[data_source][1]


def oldest_waiting(reading: Reading) -> Waiting | None:
    lanes = [terms.lane(terms.RUNNING, "modified"), terms.lane(terms.QUEUED, "queued")]
    after = None
    while not reading.spent and (head := _head(reading, lanes, after, descending=False)):
        files = reading.files({did for _, did in head}).values()
        if waiting := [(at, file.did) for file in files if (at := terms.first_queued(file))]:
            return Waiting(*min(waiting))
        after = head[-1]
    return None


def last_with_name(reading: Reading, name: str) -> DeltaFile | None:
    reading.usage.index = "name"
    lanes = [terms.lane(terms.name_term(name), "created")]
    after = None
    while head := _head(reading, lanes, after, descending=True):
        files = reading.files({did for _, did in head})
        for _, did in head:
            if did in files and files[did].name == name:
                return files[did]
        after = head[-1]
    return None


def _head(
    reading: Reading, lanes: list[str], after: Position | None, *, descending: bool
) -> list[Position]:
    stretches = [
        Stretch(lane, shard, window(None, None), descending, after, reading.consistent)
        for lane in lanes
        for shard in range(reading.generation.shards)
    ]
    positions = {row.position for rows, _ in reading.rows(stretches, _HEAD) for row in rows}
    return sorted(positions, reverse=descending)[:_HEAD]

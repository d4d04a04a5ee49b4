"""Walks the postings of the narrowest plan for a filter, merging its terms and shards."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from domain.search.facts import Facts, from_row
from domain.search.filters import DeltaFilesFilter, Test, verdict
from domain.search.ports import Position, Stretch
from domain.search.reading import ROWS_PER_RECORD, Reading
from domain.search.terms import Plan, lane, plans_for

_PLANS_TRIED = 4
_FIRST_ROWS = 300
_MOST_ROWS_OF_A_SOURCE = 2500
MOST_ROWS_AT_ONCE = 20_000
_FEWEST_ROWS = 12


class Candidate(NamedTuple):
    position: Position
    facts: Facts
    matches: bool | None
    """What its row says. None if only the record can tell."""

    @property
    def did(self) -> str:
        return self.position[1]


@dataclass
class _Source:
    """One shard of one term."""

    stretch: Stretch
    tests: list[Test]
    unread: deque[Candidate] = field(default_factory=deque)
    more: bool = True


class Walk:
    """Yields, in time order, each file that may match. It stops early if the budget is spent."""

    def __init__(
        self,
        reading: Reading,
        filter: DeltaFilesFilter,
        plan: Plan,
        time: str,
        descending: bool = False,
        after: Position | None = None,
    ) -> None:
        self.plan = plan
        self.position = after
        """Of the last row that was yielded or ruled out."""
        self._reading = reading
        self._descending = descending
        self._ready: deque[Candidate] = deque()
        self._limit = _FIRST_ROWS
        tests, window = filter.tests(), filter.reach(time)
        self._sources = [
            _Source(
                Stretch(lane(term, time), shard, window, descending, after, reading.consistent),
                [test for name, test in tests.items() if name != settled],
            )
            for term, settled in plan.terms.items()
            for shard in range(reading.generation.shards)
        ]

    @classmethod
    def narrowest(
        cls,
        reading: Reading,
        filter: DeltaFilesFilter,
        time: str,
        *,
        descending: bool = False,
        after: Position | None = None,
        wanted: int,
    ) -> "Walk":
        """Read the first rows of each plan at once, and keep the one that gets furthest for least.

        That needs no count for each term, which every file would pay for in writes.
        """
        plans = plans_for(filter)[:_PLANS_TRIED]
        walks = [cls(reading, filter, plan, time, descending, after) for plan in plans]
        # A shard's share, with room for an uneven spread.
        share = wanted * 3 // (2 * reading.generation.shards) + _FEWEST_ROWS
        sources = [source for walk in walks for source in walk._sources]
        limit = _within_reason(share, sources)
        _read(reading, sources, limit)
        shared = walks[0]._frontier(sources)
        best = min(walks, key=lambda walk: walk._cost(shared))
        best._limit = limit
        best._release()
        reading.usage.index = best.plan.name
        return best

    @property
    def finished(self) -> bool:
        return not self._ready and not any(each.more or each.unread for each in self._sources)

    def __iter__(self) -> "Walk":
        return self

    def __next__(self) -> Candidate:
        while True:
            while self._ready:
                candidate = self._ready.popleft()
                self.position = candidate.position
                if candidate.matches is not False:
                    return candidate
            if self.finished or self._reading.spent:
                raise StopIteration
            self._limit = _within_reason(self._limit * 3, self._sources)
            low = [s for s in self._sources if s.more and len(s.unread) * 3 < self._limit]
            _read(self._reading, low, self._limit)
            self._release()

    def in_any_order(self, wanted: int) -> Iterator[Candidate]:
        """Read about `wanted` more rows and yield them all. A file may come more than once."""
        sources = [source for source in self._sources if source.more]
        if sources:
            _read(self._reading, sources, _within_reason(-(-wanted // len(sources)), sources))
        for source in sources:
            unread, source.unread = source.unread, deque()
            yield from (candidate for candidate in unread if candidate.matches is not False)

    def _frontier(self, sources: Sequence[_Source]) -> Position | None:
        """How far all the sources have been read. None if to their ends."""
        reached = [each.stretch.after for each in sources if each.more and each.stretch.after]
        return (max if self._descending else min)(reached, default=None)

    def _within(self, position: Position, frontier: Position | None) -> bool:
        if frontier is None:
            return True
        return position >= frontier if self._descending else position <= frontier

    def _cost(self, shared: Position | None) -> tuple[bool, int]:
        endless = any(source.more for source in self._sources)
        return endless, sum(
            ROWS_PER_RECORD if candidate.matches is None else 1
            for source in self._sources
            for candidate in source.unread
            if not endless or self._within(candidate.position, shared)
        )

    def _release(self) -> None:
        frontier = self._frontier(self._sources)
        merged: dict[Position, Candidate] = {}
        for source in self._sources:
            while source.unread and self._within(source.unread[0].position, frontier):
                candidate = source.unread.popleft()
                known = merged.get(candidate.position)
                if known is None or known.matches is False or candidate.matches:
                    merged[candidate.position] = candidate
        self._ready.extend(merged[at] for at in sorted(merged, reverse=self._descending))


def _within_reason(rows: int, sources: Sequence[_Source]) -> int:
    """The rows to read from each. Many terms and shards must not multiply a search's memory."""
    share = MOST_ROWS_AT_ONCE // max(1, sum(source.more for source in sources))
    return min(rows, _MOST_ROWS_OF_A_SOURCE, max(share, _FEWEST_ROWS))


def _read(reading: Reading, sources: Sequence[_Source], limit: int) -> None:
    pages = reading.rows([source.stretch for source in sources], limit)
    for source, (rows, more) in zip(sources, pages, strict=True):
        for position, row in rows:
            facts = from_row(row)
            source.unread.append(Candidate(position, facts, verdict(source.tests, facts)))
        source.more = more
        if rows:
            source.stretch = replace(source.stretch, after=rows[-1].position)

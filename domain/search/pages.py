"""A page of the DeltaFiles that match a filter."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from domain.errors import Refused
from domain.model.deltafile import DeltaFile
from domain.search.counting import MOST_COUNTED, count_matches
from domain.search.cursors import Cursor, read_cursor
from domain.search.facts import Facts, facts_of, millis
from domain.search.filters import DeltaFilesFilter
from domain.search.ports import Position
from domain.search.reading import Reading
from domain.search.terms import Plan
from domain.search.walk import Walk

DEFAULT_LIMIT = 50
RECORDS_AT_ONCE = 500

_TIMES = ("modified", "created")
_NUMBERS = {
    **{time: time for time in _TIMES},
    "ingressBytes": "ingress_bytes",
    "referencedBytes": "referenced_bytes",
    "totalBytes": "total_bytes",
    "requeueCount": "requeue_count",
}
SORT_FIELDS = (*_NUMBERS, "name", "dataSource", "stage", "did")

Key = tuple[Any, str]


@dataclass(frozen=True)
class Order:
    field: str = "modified"
    descending: bool = True

    def __post_init__(self) -> None:
        if self.field not in SORT_FIELDS:
            raise Refused(f"Cannot order by {self.field[:40]!r}. Use {', '.join(SORT_FIELDS)}")

    def __str__(self) -> str:
        return f"{self.field} {'DESC' if self.descending else 'ASC'}"

    def value(self, facts: Facts) -> int | str | None:
        """None if the row does not hold it."""
        match self.field:
            case "name":  # a file with no name sorts after every name
                return None if facts.name is None else f"0{facts.name[0]}" if facts.name else "1"
            case "dataSource":
                return facts.data_source
            case "stage":
                return facts.stage.value
            case "did":
                return ""
        return int(getattr(facts, _NUMBERS[self.field]))

    def key(self, file: DeltaFile) -> Key:
        if self.field in _TIMES:  # the usual order, which needs no other fact
            return millis(getattr(file, self.field)), file.did
        return self.value(facts_of(file)), file.did


class _Entry(NamedTuple):
    key: Key
    certain: bool


class Page:
    """Making one runs the search."""

    def __init__(
        self,
        reading: Reading,
        filter: DeltaFilesFilter,
        order: Order,
        *,
        limit: int,
        offset: int = 0,
        after: str | None = None,
    ) -> None:
        if offset < 0:
            raise Refused(f"The offset cannot be negative, as {offset} is")
        self.files: list[DeltaFile] = []
        self.next: Cursor | None = None
        self.cut_short = False
        """The budget ran out first. `next` goes on from there."""
        self._reading, self._filter, self._order, self._limit = reading, filter, order, limit
        self._start = read_cursor(after, str(order), int if order.field in _NUMBERS else str)
        # A search that was cut short carries what is left of its offset.
        self._skip = self._start.skip if after else offset
        self._matcher = filter.matcher()
        self._plan: Plan | None = None
        self._total: int | None = None
        self._fetched: dict[str, DeltaFile] = {}
        if filter.dids:
            self._fetched = reading.listed(filter.dids)
            self._take_sorted(list(self._keys_of(self._fetched.values())))
        elif order.field in _TIMES:
            self._in_time_order()
        else:
            self._sort_all()
        if self._total is None and not after and not self.next:
            self._total = offset - self._skip + len(self.files)
        # A record may have changed since it was posted.
        self.files.sort(key=order.key, reverse=order.descending)

    def total_count(self) -> int:
        if self._total is None:
            assert self._plan
            return count_matches(self._reading, self._filter, self._plan)
        return min(self._total, MOST_COUNTED) if self.next else self._total

    def _in_time_order(self) -> None:
        walk = Walk.narrowest(
            self._reading,
            self._filter,
            self._order.field,
            descending=self._order.descending,
            after=cast(Position | None, self._start.after),
            wanted=self._skip + self._limit,
        )
        self._plan = walk.plan
        self._take(_Entry(each.position, bool(each.matches)) for each in walk)
        self._go_on(walk.position, more=not walk.finished)

    def _sort_all(self) -> None:
        """No lane has this order, so every match is read. A cursor carries the leaders so far."""
        start, reading = self._start, self._reading
        time = self._filter.narrower_time
        walk = Walk.narrowest(
            reading, self._filter, time, after=start.walked, wanted=RECORDS_AT_ONCE
        )
        self._plan = walk.plan
        keys: list[Key] = []
        while some := list(islice(walk, RECORDS_AT_ONCE)):
            values = {each.did: self._order.value(each.facts) for each in some if each.matches}
            known = {did: value for did, value in values.items() if value is not None}
            keys += [(value, did) for did, value in known.items()]
            keys += self._keys_of(reading.files({c.did for c in some} - known.keys()).values())
            if reading.spent:
                break
        keys += self._keys_of(reading.files(set(start.leaders)).values())
        if walk.finished:
            self._take_sorted(keys)
            return
        first = heapq.nlargest if self._order.descending else heapq.nsmallest
        # One more than the page, which will tell whether another page follows.
        leaders = first(self._skip + self._limit + 1, self._unpassed(keys))
        self.cut_short = True
        self.next = replace(
            start, skip=self._skip, walked=walk.position, leaders=[did for _, did in leaders]
        )

    def _take_sorted(self, keys: list[Key]) -> None:
        if not self._start.walked:
            self._total = len({did for _, did in keys})
        ordered = sorted(self._unpassed(keys), reverse=self._order.descending)
        behind = len(self._start.leaders) > self._skip + self._limit
        last = self._take(_Entry(key, certain=True) for key in ordered)
        # Of a sort in several parts only the leaders are at hand, and more may lie behind them.
        self._go_on(last, more=last is not None and (last != ordered[-1] or behind))

    def _take(self, entries: Iterator[_Entry]) -> Key | None:
        """Fill the page with those whose records match. Gives the last one's key."""
        last = None
        taken: set[str] = set()
        while len(self.files) < self._limit:
            wanted = self._skip + self._limit - len(self.files)
            if not (some := list(islice(entries, min(wanted, RECORDS_AT_ONCE)))):
                break
            skipped = {entry.key[1] for entry in some[: self._skip] if entry.certain}
            files = self._files({entry.key[1] for entry in some} - skipped - taken)
            for (_, did), _ in some:
                if did in taken or not (did in skipped or self._matches(files.get(did))):
                    continue
                taken.add(did)
                if self._skip:
                    self._skip -= 1
                else:
                    self.files.append(files[did])
            last = some[-1].key
            if files and self._reading.spent and not self._filter.dids:
                break
        return last

    def _go_on(self, after: Key | None, *, more: bool) -> None:
        if more:
            self.next = Cursor(order=self._start.order, after=after, skip=self._skip)
            self.cut_short = len(self.files) < self._limit

    def _files(self, dids: set[str]) -> dict[str, DeltaFile]:
        return self._fetched if self._filter.dids else self._reading.files(dids)

    def _matches(self, file: DeltaFile | None) -> bool:
        return file is not None and self._matcher(file)

    def _keys_of(self, files: Iterable[DeltaFile]) -> Iterator[Key]:
        return (self._order.key(file) for file in files if self._matcher(file))

    def _unpassed(self, keys: list[Key]) -> set[Key]:
        if (after := self._start.after) is None:
            return set(keys)
        return {key for key in keys if (key < after if self._order.descending else key > after)}

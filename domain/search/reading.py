"""One search's access to the index and the records, under a read budget."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain

import msgspec

from domain.configuration.configuration import Generation
from domain.engine.ports import DeltaFileReader
from domain.errors import Refused
from domain.model.deltafile import DeltaFile
from domain.ports import Clock, Parallel
from domain.search.ports import IndexReader, Row, Stretch

BUDGET_ROWS = 200_000
ROWS_PER_RECORD = 20
"""Reading a record costs about as much as this many rows."""
MOST_DIDS = 5000
_RECORDS_AT_ONCE = 100


class Usage(msgspec.Struct, rename="camel"):
    field: str | None = None
    index: str | None = None
    rows_read: int = 0
    records_read: int = 0


@dataclass
class Reading:
    index: IndexReader
    records: DeltaFileReader
    clock: Clock
    parallel: Parallel
    deadline: datetime | None = None
    budget: int = BUDGET_ROWS
    consistent: bool = False
    usage: Usage = field(default_factory=Usage)

    @cached_property
    def generation(self) -> Generation:
        return self.index.layout().live

    @property
    def spent(self) -> bool:
        late = self.deadline is not None and self.clock.now() >= self.deadline
        return (
            late or self.usage.rows_read + self.usage.records_read * ROWS_PER_RECORD >= self.budget
        )

    def rows(self, stretches: Sequence[Stretch], limit: int) -> list[tuple[list[Row], bool]]:
        generation = self.generation
        pages = self.parallel(lambda each: self.index.rows(generation, each, limit), stretches)
        self.usage.rows_read += sum(len(rows) for rows, _ in pages)
        return pages

    def files(self, dids: Collection[str]) -> dict[str, DeltaFile]:
        listed = list(dids)
        self.usage.records_read += len(listed)
        starts = range(0, len(listed), _RECORDS_AT_ONCE)
        found = self.parallel(
            self.records.get_many, [listed[start : start + _RECORDS_AT_ONCE] for start in starts]
        )
        return {did: file for some in found for did, file in some.items() if not file.deleting}

    def listed(self, dids: Collection[str]) -> dict[str, DeltaFile]:
        """The files that a caller named."""
        if len(distinct := set(dids)) > MOST_DIDS:
            raise Refused(f"A query lists at most {MOST_DIDS:,} dids, not {len(distinct):,}")
        self.usage.index = "dids"
        return self.files(distinct)

    def counters(self, prefix: str) -> defaultdict[tuple[str, ...], Counter[str]]:
        """Summed over the shards, by label."""
        generation = self.generation
        shards = self.parallel(
            lambda shard: self.index.counters(generation, shard, prefix), range(generation.shards)
        )
        sums: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for label, amounts in chain.from_iterable(shards):
            sums[label].update(amounts)
            self.usage.rows_read += 1
        self.usage.index = self.usage.index or "counters"
        return sums

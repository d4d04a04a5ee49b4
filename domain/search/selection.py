"""The one way to go through every DeltaFile that may match a filter, a page at a time.

Bulk jobs, their previews, retention and resume policies all select this way.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import cast

from domain.model.deltafile import DeltaFileStage
from domain.search.cursors import Cursor, read_cursor
from domain.search.filters import DeltaFilesFilter
from domain.search.ports import Position
from domain.search.reading import Reading
from domain.search.walk import Walk

PAGE_ROWS = 20_000
"""About the most index rows that one page reads."""
_ORDER = "selection"


@dataclass(frozen=True)
class Wanted:
    filter: DeltaFilesFilter
    page_files: int
    order: str = "created"
    at_rest: bool = False
    """Leave out the files that are in flight."""
    consistent: bool = True
    """Otherwise the reads cost half as much, and may miss the index's last second."""


@dataclass(frozen=True)
class Selection:
    dids: list[str]
    """Candidates: check each record with `matches`. Fewer than asked for is not the end."""
    cursor: str | None
    """None at the end."""
    position: Position | None = None
    """Where in the order the next page begins."""
    rows_read: int = 0


@dataclass(frozen=True)
class Selections:
    open_reading: Callable[[], Reading]

    def page(self, wanted: Wanted, cursor: str | None) -> Selection:
        """Oldest first. By `modified` a file may come twice. Listed dids keep their own order.

        A plan's terms are not read at one instant, so a file that moves from one to another just
        then can be passed over. A second pass finds it.
        """
        start, limit = read_cursor(cursor, _ORDER, int), wanted.page_files
        if wanted.filter.dids:
            dids, end = list(dict.fromkeys(wanted.filter.dids)), start.skip + limit
            rest = str(Cursor(order=_ORDER, skip=end)) if end < len(dids) else None
            return Selection(dids[start.skip : end], rest)
        reading, after = self.open_reading(), cast(Position | None, start.after)
        reading.budget, reading.consistent = PAGE_ROWS, wanted.consistent
        walk = Walk.narrowest(reading, wanted.filter, wanted.order, after=after, wanted=limit)
        left_out = DeltaFileStage.IN_FLIGHT if wanted.at_rest else None
        dids = list(islice((each.did for each in walk if each.facts.stage is not left_out), limit))
        rest = None if walk.finished else cursor_at(walk.position)
        return Selection(dids, rest, walk.position, reading.usage.rows_read)

    def pages(self, wanted: Wanted, cursor: str | None, until: datetime) -> Iterator[Selection]:
        """At least one, and more while there is time to select and use another before `until`."""
        clock = self.open_reading().clock
        while True:
            began = clock.now()
            page = self.page(wanted, cursor)
            yield page
            cursor, now = page.cursor, clock.now()
            if cursor is None or now + (now - began) >= until:
                return


def cursor_at(position: Position | None) -> str:
    return str(Cursor(order=_ORDER, after=position))

"""The one small document that says what has been merged, and how far a rebuild has come."""

from datetime import datetime
from enum import StrEnum

from domain.configuration.configuration import Generation
from domain.search.counts import Label
from domain.search.rows import FORMAT, Position, Row
from domain.values import Value

MOST_SHARDS = 64


class RebuildState(StrEnum):
    FILLING = "FILLING"
    CLEANING = "CLEANING"
    COMPLETE = "COMPLETE"


class Rebuild(Value, kw_only=True):
    generation: Generation
    state: RebuildState = RebuildState.FILLING
    started: datetime | None = None
    switched: datetime | None = None
    files_visited: int = 0
    files_expected: int = 0
    cursor: str = ""
    """Where the present state's Scan goes on."""
    checked: Position | None = (0, "")
    """How far rows have been checked for a record. None at the end."""


class Head(Value, kw_only=True, omit_defaults=False):
    format: int = FORMAT
    etag: str = ""
    """Empty until it is stored. The store sets it."""
    live: Generation
    tail_shards: int
    """How many to read. After a rebuild with fewer, the others may still hold changes."""
    rebuild: Rebuild | None = None
    """The latest one."""
    incomplete: bool = False
    """Some records have no row, until a rebuild has found them."""
    leased: datetime | None = None
    """Until then, one invocation of the history function may change the table."""
    version: int | None = None
    """Of the table. None before the first merge."""
    merged_to: Position = (0, "")
    """The table holds all of the tail up to here."""
    merged: datetime
    """When the table last held all of the tail."""
    tidied: datetime
    newest: int = 0
    """The latest `modified` of all that was ever merged."""
    totals: list[tuple[Label, int]] = []
    troubled: list[Row] | None = []
    """Every row with an error or a paused flow. None if they are too many."""

    @property
    def rebuilding(self) -> Rebuild | None:
        running = self.rebuild and self.rebuild.state is not RebuildState.COMPLETE
        return self.rebuild if running else None

"""Which generation of the index answers searches, and how far a rebuild has come."""

from datetime import datetime
from enum import StrEnum

from domain.configuration.configuration import Generation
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
    cursor: str | None = ""
    """Where the present state's pass over a table goes on. None at its end."""
    mark: str | None = None
    """What the index must reach before more records are touched."""
    marked: datetime | None = None
    leased: datetime | None = None
    """Until then, one tick is taking a step."""


class Layout(Value, kw_only=True):
    revision: int = 0
    live: Generation
    rebuild: Rebuild | None = None
    """The latest one."""

    @property
    def filling(self) -> Generation | None:
        running = self.rebuild and self.rebuild.state is RebuildState.FILLING
        return self.rebuild.generation if self.rebuild and running else None

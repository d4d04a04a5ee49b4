"""What search needs from the index's store. Any call may raise TryLater."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

from domain.configuration.configuration import Generation
from domain.search.counts import Counts
from domain.search.layout import Layout
from domain.search.terms import Posting

Position = tuple[int, str]
"""A time in milliseconds, and the did that breaks a tie."""


class Row(NamedTuple):
    position: Position
    facts: bytes


@dataclass(frozen=True)
class Stretch:
    """Part of one shard of one lane."""

    lane: str
    shard: int
    window: range
    descending: bool
    after: Position | None
    consistent: bool


class CounterRow(NamedTuple):
    label: tuple[str, ...]
    amounts: dict[str, int]


class IndexReader(Protocol):
    def layout(self) -> Layout: ...

    def rows(self, generation: Generation, stretch: Stretch, limit: int) -> tuple[list[Row], bool]:
        """The first rows, and whether there may be more."""

    def counters(self, generation: Generation, shard: int, prefix: str) -> list[CounterRow]: ...


class Marker(msgspec.Struct, array_like=True, kw_only=True):
    """What the index holds of one DeltaFile."""

    revision: int = 0
    created: int = 0
    version: int = 0
    """Of the record. 0 once it has been deleted."""
    counts: Counts = {}
    postings: list[Posting] = []
    leaving: list[Posting] = []
    """The postings that this revision removes, kept in case its writer dies first."""


@dataclass(frozen=True)
class Step:
    """A file's next marker, and the change to the counters that must land with it."""

    did: str
    marker: Marker
    changes: Counts
    labels: Mapping[str, list[str]]


class IndexWriter(Protocol):
    def markers(self, generation: Generation, dids: Iterable[str]) -> dict[str, Marker]: ...

    def commit(self, generation: Generation, shard: int, steps: Sequence[Step]) -> None:
        """In order, each whole or not at all. Raises Conflict if a marker has moved on."""

    def post(self, generation: Generation, rows: Mapping[tuple[str, Posting], bytes]) -> None: ...

    def unpost(self, generation: Generation, postings: Iterable[tuple[str, Posting]]) -> None: ...


class IndexControl(Protocol):
    def save(self, layout: Layout) -> None:
        """Raises Conflict unless the stored revision is the one that was read or saved."""

    def mark(self) -> str:
        """Send probes down the stream, behind every write made so far."""

    def has_reached(self, mark: str) -> bool:
        """Whether the index function has met all of that mark's probes."""

    def touch_records(self, generation: Generation, cursor: str) -> tuple[int, str | None]:
        """Put the next page of records on the stream. Gives their number and the next cursor."""

    def remove_before(self, generation: Generation, cursor: str) -> str | None:
        """Delete the next part of every earlier generation. Gives the next cursor."""

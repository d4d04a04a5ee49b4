"""What deletion needs from the world. Any call may raise TryLater."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Protocol


class StoredObject(NamedTuple):
    owner: str
    uuid: str


class Loan(NamedTuple):
    """A DeltaFile needs an object that it does not own."""

    uuid: str
    borrower: str


class Loans(Protocol):
    def add(self, loans: Iterable[Loan]) -> None: ...

    def first(self, uuid: str, limit: int) -> list[Loan]:
        """Some of the object's loans, read consistently. Empty only if it has none."""

    def remove(self, loans: Iterable[Loan]) -> None: ...


class Shelves(Protocol):
    """Lists the content store."""

    def owned_by(self, did: str) -> list[StoredObject]: ...

    def page(self, cursor: str) -> tuple[dict[StoredObject, datetime], str | None]:
        """Up to 1,000 objects, with when each was begun, and a cursor unless they are the last."""

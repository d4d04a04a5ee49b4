"""The index table's items. The keys of a generation start with its number.

| pk                        | sk              | holds                              |
|---------------------------|-----------------|------------------------------------|
| `<generation>#<lane>#<n>` | time, did       | a posting's row                    |
| `<generation>#counts#<n>` | kind and digest | a counter's share in shard n       |
| `<generation>#<did>`      | `marker`        | what the index holds of that file  |
| `layout`                  | `layout`        | the live generation and a rebuild  |
| `mark#<mark>`             | `mark`          | the probes that have come through  |
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

from pynamodb.attributes import (
    BinaryAttribute,
    NumberAttribute,
    UnicodeAttribute,
    UnicodeSetAttribute,
    VersionAttribute,
)

from domain.configuration.configuration import Generation
from domain.ports import Clock, Parallel
from domain.search.ports import Position
from infra import aws
from infra.tables import Item, until_processed

_BATCH_WRITE = 25


class IndexItem(Item):
    table_setting = "index_table"
    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    expires = NumberAttribute(null=True)


class RevisedItem(IndexItem):
    revision = VersionAttribute()

    def replacing(self, revision: int) -> Self:
        """Saving it will fail unless this revision is stored. 0 stands for none."""
        if revision:
            self.revision = revision
        return self


class MarkerItem(RevisedItem):
    body = BinaryAttribute(legacy_encoding=False)


class CounterItem(IndexItem):
    """Each measure is a further attribute."""

    label = BinaryAttribute(legacy_encoding=False, null=True)
    """Not JSON, whose escapes could take a long annotation key past the size of an item."""


class LayoutItem(RevisedItem):
    body = UnicodeAttribute()


class MarkItem(IndexItem):
    probes = UnicodeSetAttribute()


def partition(generation: Generation, *parts: object) -> str:
    return "#".join(map(str, (generation.number, *parts)))


def sort_key(position: Position) -> str:
    return f"{position[0]:012x}{position[1]}"


def position_of(key: str) -> Position:
    return int(key[:12], 16), key[12:]


def key_of(pk: str, sk: str) -> dict[str, Any]:
    return {"pk": {"S": pk}, "sk": {"S": sk}}


def write_all(
    table: str, requests: Iterable[dict[str, Any]], clock: Clock, parallel: Parallel
) -> None:
    def write(batch: list[dict[str, Any]]) -> None:
        call = aws.client("dynamodb").batch_write_item
        until_processed(clock, call, {table: batch}, "UnprocessedItems")

    rest = iter(requests)
    parallel(write, iter(lambda: list(islice(rest, _BATCH_WRITE)), []))

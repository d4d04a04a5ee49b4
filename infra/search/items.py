"""The index table's items.

| pk            | sk             | holds                                            |
|---------------|----------------|--------------------------------------------------|
| `tail#<n>`    | time, and a tag | the rows of one batch of changes, in shard n     |
| `mark#<mark>` | `mark`         | the probes that have come through                |
| `layout`      | `layout`       | a sign that release 0.1 indexed the records      |
"""

import zlib
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from pynamodb.attributes import NumberAttribute, UnicodeAttribute

from domain.ports import Clock, Parallel
from infra import aws
from infra.tables import Item, until_processed

_BATCH_WRITE = 25


class IndexItem(Item):
    table_setting = "index_table"
    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    expires = NumberAttribute(null=True)


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value))


def write_all(
    table: str, requests: Iterable[dict[str, Any]], clock: Clock, parallel: Parallel
) -> None:
    def write(batch: list[dict[str, Any]]) -> None:
        call = aws.client("dynamodb").batch_write_item
        until_processed(clock, call, {table: batch}, "UnprocessedItems")

    rest = iter(requests)
    parallel(write, iter(lambda: list(islice(rest, _BATCH_WRITE)), []))

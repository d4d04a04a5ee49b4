"""Reads postings and counters. They come by the thousand, so no model is built for each."""

from typing import Any

import msgspec

from domain.configuration.configuration import Generation
from domain.search.layout import Layout
from domain.search.ports import CounterRow, Row, Stretch
from infra import aws
from infra.search.items import LayoutItem, partition, position_of, sort_key
from infra.tables import aws_errors


class DynamoIndexReader:
    def __init__(self, table: str, first_shards: int) -> None:
        self._table = table
        self._first = Generation(number=0, shards=first_shards)

    @aws_errors()
    def layout(self) -> Layout:
        """At revision 0 until the index function has stored it."""
        try:
            item = LayoutItem.get("layout", "layout", consistent_read=True)
        except LayoutItem.DoesNotExist:
            return Layout(live=self._first)
        layout = msgspec.json.decode(item.body, type=Layout)
        layout.revision = item.revision
        return layout

    @aws_errors()
    def rows(self, generation: Generation, stretch: Stretch, limit: int) -> tuple[list[Row], bool]:
        low, high = _bounds(stretch)
        if not stretch.window or low > high:
            return [], False
        reply = aws.client("dynamodb").query(
            TableName=self._table,
            KeyConditionExpression="pk = :pk AND sk BETWEEN :low AND :high",
            ExpressionAttributeValues=_strings(
                pk=partition(generation, stretch.lane, stretch.shard), low=low, high=high
            ),
            ScanIndexForward=not stretch.descending,
            ConsistentRead=stretch.consistent,
            Limit=limit,
        )
        rows = [
            Row(position_of(item["sk"]["S"]), item["r"]["B"] if "r" in item else b"")
            for item in reply["Items"]
        ]
        return rows, "LastEvaluatedKey" in reply

    @aws_errors()
    def counters(self, generation: Generation, shard: int, prefix: str) -> list[CounterRow]:
        pages = (
            aws.client("dynamodb")
            .get_paginator("query")
            .paginate(
                TableName=self._table,
                KeyConditionExpression="pk = :pk AND begins_with(sk, :prefix)",
                ExpressionAttributeValues=_strings(
                    pk=partition(generation, "counts", shard), prefix=prefix
                ),
                ConsistentRead=True,
            )
        )
        return [
            CounterRow(
                msgspec.msgpack.decode(item["label"]["B"], type=tuple[str, ...]),
                {name: int(value["N"]) for name, value in item.items() if "N" in value},
            )
            for page in pages
            for item in page["Items"]
            if "label" in item  # only damage leaves none, and a rebuild must be able to start
        ]


def _bounds(stretch: Stretch) -> tuple[str, str]:
    """BETWEEN includes its ends, so each lies just beside a key: `~` sorts after any did."""
    low = sort_key((stretch.window.start, ""))
    high = sort_key((stretch.window.stop - 1, "~"))
    if stretch.after is None:
        return low, high
    passed = sort_key(stretch.after)
    if stretch.descending:
        return low, min(high, f"{passed[:-1]}{chr(ord(passed[-1]) - 1)}~")
    return max(low, f"{passed}~"), high


def _strings(**values: str) -> dict[str, Any]:
    return {f":{name}": {"S": value} for name, value in values.items()}

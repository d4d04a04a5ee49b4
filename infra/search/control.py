"""The index's housekeeping: its layout, probes of the stream, and the passes of a rebuild."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec
from pynamodb.expressions.operand import Path

from domain.configuration.configuration import Generation
from domain.errors import Conflict
from domain.ports import Clock, Parallel
from domain.retry import until_won
from domain.search.layout import Layout
from infra import aws
from infra.deltafiles import DeltaFileItem
from infra.search.items import LayoutItem, MarkItem, write_all
from infra.settings import Settings
from infra.tables import aws_errors

PROBE = "probe#"
"""Starts the key of an item that passes through the records' table, and is no DeltaFile."""
TOUCHED = "reindex"
"""The attribute that a rebuild sets, only so that the record appears on the stream."""

PROBES_PER_SHARD = 6
_MARK_KEPT = timedelta(days=2)
RECORDS_IN_A_PAGE = 2000
_PAGES_REMOVED_AT_ONCE = 4


class DynamoIndexControl:
    def __init__(self, settings: Settings, clock: Clock, parallel: Parallel) -> None:
        self._settings = settings
        self._clock = clock
        self._parallel = parallel

    @aws_errors()
    def save(self, layout: Layout) -> None:
        # Overlapping ticks take the same step of a rebuild: the revision lets one lease it.
        body = msgspec.json.encode(layout).decode()
        LayoutItem("layout", "layout", body=body).replacing(layout.revision).save()
        layout.revision += 1

    def mark(self) -> str:
        # A stream is ordered only within a partition, and which key lands where is hidden.
        # So the probes are many, and more in a stack that is sharded for more traffic.
        probes = PROBES_PER_SHARD * max(4, self._settings.shards)
        mark = f"{uuid4().hex}-{probes}"
        keys = [{"did": {"S": f"{PROBE}{mark}#{number}"}} for number in range(probes)]
        table = self._settings.deltafiles_table
        self._write(table, ({"PutRequest": {"Item": key}} for key in keys))
        self._write(table, ({"DeleteRequest": {"Key": key}} for key in keys))
        return mark

    @aws_errors()
    def has_reached(self, mark: str) -> bool:
        try:
            item = MarkItem.get(f"mark#{mark}", "mark", consistent_read=True)
        except MarkItem.DoesNotExist:
            return False
        return len(item.probes) == int(mark.rpartition("-")[2])

    @aws_errors()
    def note_probes(self, keys: Iterable[str]) -> None:
        by_mark = defaultdict(set)
        for key in keys:
            _, mark, number = key.split("#")
            by_mark[mark].add(number)
        expires = MarkItem.expires.set(int((self._clock.now() + _MARK_KEPT).timestamp()))
        for mark, numbers in by_mark.items():
            MarkItem(f"mark#{mark}", "mark").update([MarkItem.probes.add(numbers), expires])

    def touch_records(self, generation: Generation, cursor: str) -> tuple[int, str | None]:
        def touch(did: str) -> None:
            # The file is deleted after the scan saw it: the condition keeps it deleted.
            # The version stays, so no writer loses a race to this.
            try:
                with aws_errors():
                    DeltaFileItem._get_connection().update_item(
                        did,
                        actions=[Path(TOUCHED).set(generation.number)],
                        condition=DeltaFileItem.version.exists(),
                    )
            except Conflict as error:
                if "TransactionConflict" in str(error.__cause__):
                    raise

        table = self._settings.deltafiles_table
        keys, rest = _scan(table, "did", cursor, Limit=RECORDS_IN_A_PAGE)
        dids = [did for key in keys if not (did := key["did"]["S"]).startswith(PROBE)]
        self._parallel(lambda did: until_won(self._clock, partial(touch, did)), dids)
        return len(dids), rest

    def remove_before(self, generation: Generation, cursor: str) -> str | None:
        table = self._settings.index_table
        for _ in range(_PAGES_REMOVED_AT_ONCE):
            keys, rest = _scan(table, "pk, sk", cursor)
            numbered = ((key, key["pk"]["S"].partition("#")[0]) for key in keys)
            old = (key for key, n in numbered if n.isdigit() and int(n) < generation.number)
            self._write(table, ({"DeleteRequest": {"Key": key}} for key in old))
            if rest is None:
                return None
            cursor = rest
        return cursor

    def _write(self, table: str, requests: Iterable[dict[str, Any]]) -> None:
        write_all(table, requests, self._clock, self._parallel)


@aws_errors()
def _scan(
    table: str, attributes: str, cursor: str, **options: Any
) -> tuple[list[dict[str, Any]], str | None]:
    if cursor:
        options["ExclusiveStartKey"] = json.loads(cursor)
    reply = aws.client("dynamodb").scan(
        TableName=table, ProjectionExpression=attributes, ConsistentRead=True, **options
    )
    last = reply.get("LastEvaluatedKey")
    return reply["Items"], last and json.dumps(last)

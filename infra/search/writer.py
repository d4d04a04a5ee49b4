"""Writes markers, counters and postings. Only the index function does."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import msgspec
from pynamodb.expressions.operand import Path

from domain.configuration.configuration import Generation
from domain.errors import Conflict
from domain.model.shards import shard_of
from domain.ports import Clock, Parallel
from domain.search.counts import ANNOTATION_KEY
from domain.search.ports import Marker, Step
from domain.search.terms import Posting
from infra import aws
from infra.search.items import CounterItem, MarkerItem, key_of, partition, sort_key, write_all
from infra.tables import aws_errors, transaction, until_processed

_TRANSACTION_ITEMS = 100
# Of DynamoDB's 4 MB. One step, under 1 MB, may come on top.
_TRANSACTION_BYTES = 2_000_000
# A deleted file's marker must outlive every stream record that could bring the file back.
_TOMBSTONE_KEPT = timedelta(days=2)


@dataclass
class _Transaction:
    markers: dict[str, MarkerItem] = field(default_factory=dict)
    changes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    labels: dict[str, bytes] = field(default_factory=dict)
    size: int = 0

    def has_room_for(self, step: Step) -> bool:
        items = len(self.markers) + 1 + len(self.changes.keys() | step.changes.keys())
        fits = items <= _TRANSACTION_ITEMS and self.size < _TRANSACTION_BYTES
        return fits and step.did not in self.markers

    def add(self, step: Step, marker: MarkerItem) -> None:
        labels = {key: msgspec.msgpack.encode(label) for key, label in step.labels.items()}
        self.markers[step.did] = marker
        self.labels |= labels
        self.size += len(marker.body) + sum(map(len, labels.values()))
        for key, amounts in step.changes.items():
            self.changes[key].update(amounts)


class DynamoIndexWriter:
    def __init__(self, table: str, clock: Clock, parallel: Parallel) -> None:
        self._table = table
        self._clock = clock
        self._parallel = parallel

    def markers(self, generation: Generation, dids: Iterable[str]) -> dict[str, Marker]:
        keys = [key_of(partition(generation, did), "marker") for did in dids]
        request = {self._table: {"Keys": keys, "ConsistentRead": True}}
        call = aws.client("dynamodb").batch_get_item
        return {
            item["pk"]["S"].partition("#")[2]: msgspec.msgpack.decode(
                zlib.decompress(item["body"]["B"]), type=Marker
            )
            for reply in until_processed(self._clock, call, request, "UnprocessedKeys")
            for item in reply["Responses"].get(self._table, [])
        }

    def commit(self, generation: Generation, shard: int, steps: Sequence[Step]) -> None:
        transactions = [_Transaction()]
        for step in steps:
            if not transactions[-1].has_room_for(step):
                transactions.append(_Transaction())
            transactions[-1].add(step, self._marker_item(generation, step))
        for each in transactions:
            _transact(each, partition(generation, "counts", shard))

    def post(self, generation: Generation, rows: Mapping[tuple[str, Posting], bytes]) -> None:
        items = (
            _posting_key(generation, *posted) | ({"r": {"B": row}} if row else {})
            for posted, row in rows.items()
        )
        requests = ({"PutRequest": {"Item": item}} for item in items)
        write_all(self._table, requests, self._clock, self._parallel)

    def unpost(self, generation: Generation, postings: Iterable[tuple[str, Posting]]) -> None:
        requests = ({"DeleteRequest": {"Key": _posting_key(generation, *p)}} for p in postings)
        write_all(self._table, requests, self._clock, self._parallel)

    def _marker_item(self, generation: Generation, step: Step) -> MarkerItem:
        marker = step.marker
        gone = not marker.version and not marker.counts
        return MarkerItem(
            partition(generation, step.did),
            "marker",
            body=zlib.compress(msgspec.msgpack.encode(marker)),
            expires=int((self._clock.now() + _TOMBSTONE_KEPT).timestamp()) if gone else None,
        ).replacing(marker.revision - 1)


def _transact(batch: _Transaction, counters: str) -> None:
    # A batch is delivered twice at once, or a reply is lost: the marker's revision lets one count.
    # The loser reads the marker again, and finds nothing left to add.
    with aws_errors(), transaction() as writes:
        for marker in batch.markers.values():
            writes.save(marker)
        for key, amounts in batch.changes.items():
            actions: list[Any] = [Path(measure).add(n) for measure, n in amounts.items() if n]
            if actions and key in batch.labels:
                actions.append(CounterItem.label.set(batch.labels[key]))
            if actions:
                writes.update(CounterItem(counters, key), actions=actions)
    for key, amounts in batch.changes.items():
        # Annotation keys are not bounded as flows are, so one that no file has is dropped.
        if key.startswith(ANNOTATION_KEY) and amounts["files"] < 0:
            # Another batch counts the key again just now: the condition keeps its counter.
            with suppress(Conflict), aws_errors():
                CounterItem(counters, key).delete(Path("files") == 0)


def _posting_key(generation: Generation, did: str, posting: Posting) -> dict[str, Any]:
    shard = shard_of(did, generation.shards)
    return key_of(partition(generation, posting.lane, shard), sort_key((posting.at, did)))

"""Checkpoints in the state table, each under a key of its own, until they expire."""

from datetime import datetime
from typing import TypeVar

import msgspec
from pynamodb.attributes import NumberAttribute, UnicodeAttribute

from infra.tables import StateItem, aws_errors

T = TypeVar("T")

_SORT_KEY = "note"  # part of the stored format


class CheckpointItem(StateItem):
    body = UnicodeAttribute()
    expires = NumberAttribute()


class DynamoCheckpoints:
    def get(self, key: str, kind: type[T]) -> T | None:
        with aws_errors():
            try:
                item = CheckpointItem.get(key, _SORT_KEY, consistent_read=True)
            except CheckpointItem.DoesNotExist:
                return None
        return msgspec.json.decode(item.body, type=kind)

    @aws_errors()
    def put(self, key: str, value: object, *, seen: object, expires: datetime) -> None:
        body = CheckpointItem.body
        item = CheckpointItem(key, _SORT_KEY, body=_text(value), expires=int(expires.timestamp()))
        # Of two that read the same value, one replaces it. A retry finds its own write.
        unchanged = body.does_not_exist() if seen is None else body == _text(seen)
        item.save(unchanged | (body == item.body))


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()

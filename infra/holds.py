"""The lists of files that wait at a flow, and the directory of those lists.

A file enters and leaves a list in the transaction that writes its record, so they always agree.
"""

import heapq
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

import msgspec
from pynamodb.attributes import (
    NumberAttribute,
    NumberSetAttribute,
    UnicodeAttribute,
    UTCDateTimeAttribute,
)

from domain.errors import Conflict
from domain.model.deltafile import DeltaFile
from domain.model.shards import shard_of
from domain.ports import Clock
from domain.rules import waits
from domain.rules.waits import Hold
from domain.services.tick.ports import Held, HoldList
from infra.tables import StateItem, aws_errors, digest

_DIRECTORY = "holds"
# Each process renews a list's entry this often, not for each file, so the directory is no hot key.
_RENEW_EVERY = timedelta(minutes=1)
# By then, every write that counted on the last renewal has landed or failed.
_FORGET_AFTER = timedelta(minutes=5)


class HeldItem(StateItem):
    size = NumberAttribute(default=0)


class DirectoryItem(StateItem):
    hold = UnicodeAttribute()
    shards = NumberSetAttribute()
    touched = UTCDateTimeAttribute()
    cursor = UnicodeAttribute(null=True)
    revision = NumberAttribute(null=True)
    released = UTCDateTimeAttribute(null=True)


class DynamoHolds:
    def __init__(self, shards: int, clock: Clock) -> None:
        self._shards = shards
        self._clock = clock
        self._renewed: dict[str, datetime] = {}

    def changes(
        self, file: DeltaFile
    ) -> tuple[list[tuple[str, str, str]], list[HeldItem], list[HeldItem]]:
        """The file's places on lists after its next write, and the rows to add and to remove."""
        before = {place[0]: place for place in file.storage.holds}
        places, entered = [], []
        for hold, size in waits.holds(file).items():
            key = digest(hold)
            if key in before:
                places.append(before.pop(key))
                continue
            now = self._clock.now()
            self._announce(hold, key, now)
            pk = _list_key(key, shard_of(file.did, self._shards))
            sk = f"{now.isoformat(timespec='milliseconds')}#{file.did}"
            places.append((key, pk, sk))
            entered.append(HeldItem(pk, sk, size=size))
        return places, entered, [HeldItem(pk, sk) for _, pk, sk in before.values()]

    @aws_errors()
    def lists(self) -> list[HoldList]:
        return [_hold_list(item) for item in DirectoryItem.query(_DIRECTORY, consistent_read=True)]

    @aws_errors()
    def held_since(self, hold: Hold, since: datetime) -> bool:
        entry = DirectoryItem(_DIRECTORY, digest(hold))
        try:
            entry.refresh(consistent_read=True)
            if self.page(_hold_list(entry), "", 1):
                return True
            # Again, since a release may have emptied the list meanwhile.
            entry.refresh(consistent_read=True)
        except DirectoryItem.DoesNotExist:
            return False
        return entry.released is not None and entry.released > since

    @aws_errors()
    def page(self, held: HoldList, after: str, limit: int) -> list[Held]:
        shards = [
            HeldItem.query(
                _list_key(digest(held.hold), shard),
                HeldItem.sk > after if after else None,
                page_size=limit // len(held.shards) + 10,
                consistent_read=True,
            )
            for shard in sorted(held.shards)
        ]
        return [
            Held(did=item.sk.partition("#")[2], position=item.sk, size=int(item.size))
            for item in islice(heapq.merge(*shards, key=lambda item: item.sk), limit)
        ]

    def move_cursor(self, held: HoldList, cursor: str, revision: int, now: datetime) -> bool:
        entry = DirectoryItem
        unmoved = (
            entry.released == held.released if held.released else entry.released.does_not_exist()
        )
        # Overlapping ticks read the same cursor: only the one that moves it sends the page.
        with suppress(Conflict), aws_errors():
            entry(_DIRECTORY, digest(held.hold)).update(
                [entry.cursor.set(cursor), entry.revision.set(revision), entry.released.set(now)],
                condition=entry.hold.exists() & unmoved,
            )
            return True
        return False

    def forget(self, held: HoldList, now: datetime) -> None:
        if now - held.touched > _FORGET_AFTER:
            # A writer renews the entry just as it is found empty: the renewal wins.
            with suppress(Conflict), aws_errors():
                DirectoryItem(_DIRECTORY, digest(held.hold)).delete(
                    DirectoryItem.touched == held.touched
                )

    @aws_errors()
    def _announce(self, hold: Hold, key: str, now: datetime) -> None:
        if key in self._renewed and now - self._renewed[key] < _RENEW_EVERY:
            return
        DirectoryItem(_DIRECTORY, key).update(
            [
                DirectoryItem.hold.set(msgspec.json.encode(hold).decode()),
                DirectoryItem.shards.add(set(range(self._shards))),
                DirectoryItem.touched.set(now),
            ]
        )
        self._renewed[key] = now


def _hold_list(item: DirectoryItem) -> HoldList:
    return HoldList(
        hold=msgspec.json.decode(item.hold, type=Hold),
        shards=frozenset(map(int, item.shards)),
        touched=item.touched,
        cursor=item.cursor or "",
        revision=int(item.revision or 0),
        released=item.released,
    )


def _list_key(key: str, shard: int) -> str:
    return f"hold#{key}#{shard}"

"""Join groups: for each key the one group that is open, and each group's members."""

from datetime import datetime, timedelta

from pynamodb.attributes import (
    NumberAttribute,
    TTLAttribute,
    UnicodeAttribute,
    UTCDateTimeAttribute,
)
from pynamodb.transactions import TransactWrite

from domain.engine.ports import JoinGroup, JoinMember
from domain.errors import Conflict
from domain.model.deltafile import DeltaFile
from domain.ports import Clock, Parallel
from domain.retry import until_won
from infra.deltafiles import DynamoDeltaFileStore
from infra.tables import StateItem, aws_errors, digest

_LEASE = timedelta(minutes=1)


class OpenGroupItem(StateItem):
    group = UnicodeAttribute()
    deadline = UTCDateTimeAttribute()
    size = NumberAttribute()


class MemberItem(StateItem):
    did = UnicodeAttribute()
    flow = NumberAttribute()


class LeaseItem(StateItem):
    expires = TTLAttribute()


class DynamoJoinGroups:
    def __init__(self, deltafiles: DynamoDeltaFileStore, clock: Clock, parallel: Parallel) -> None:
        self._deltafiles = deltafiles
        self._clock = clock
        self._parallel = parallel

    @aws_errors()
    def open_group(self, key: str) -> JoinGroup | None:
        try:
            item = OpenGroupItem.get(*_open_key(key), consistent_read=True)
        except OpenGroupItem.DoesNotExist:
            return None
        return JoinGroup(item.group, item.deadline, int(item.size))

    def enter(
        self, file: DeltaFile, flow: int, *, seen: JoinGroup | None, group: JoinGroup, full: bool
    ) -> None:
        ticket = file.flows[flow].join
        assert ticket
        head = OpenGroupItem(
            *_open_key(ticket.key), group=group.id, deadline=group.deadline, size=group.size
        )
        # Two files arrive at once, or one arrives as the group closes: the loser looks again.
        unchanged = (
            (OpenGroupItem.group == seen.id) & (OpenGroupItem.size == seen.size)
            if seen
            else OpenGroupItem.group.does_not_exist()
        )

        def join(writes: TransactWrite) -> None:
            writes.save(MemberItem(*_member_key(group.id, group.size), did=file.did, flow=flow))
            if full:
                writes.delete(head, unchanged)
            else:
                writes.save(head, unchanged)

        self._deltafiles.save(file, alongside=join)

    def close(self, key: str, group: str, now: datetime) -> list[JoinMember] | None:
        try:
            # All of a group's parents fall due together. The lease only saves repeated work.
            with aws_errors():
                LeaseItem(f"join-lease#{group}", "lease", expires=now + _LEASE).save(
                    LeaseItem.expires.does_not_exist() | (LeaseItem.expires <= now)
                )
        except Conflict:
            return None
        until_won(self._clock, lambda: self._shut(key, group))
        with aws_errors():
            members = MemberItem.query(_member_key(group, 0)[0], consistent_read=True)
            return [JoinMember(item.did, int(item.flow)) for item in members]

    @aws_errors()
    def forget(self, group: str, size: int) -> None:
        self._parallel(lambda n: MemberItem(*_member_key(group, n + 1)).delete(), range(size))

    def _shut(self, key: str, group: str) -> None:
        if (current := self.open_group(key)) and current.id == group:
            # A later group may replace this one meanwhile, and must stay open.
            with aws_errors():
                OpenGroupItem(*_open_key(key)).delete(OpenGroupItem.group == group)


def _open_key(key: str) -> tuple[str, str]:
    return f"join-open#{digest(key)}", "group"


def _member_key(group: str, position: int) -> tuple[str, str]:
    return f"join#{group}", f"{position:06}"

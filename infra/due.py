"""Finds the DeltaFiles whose time has come."""

from datetime import datetime

from domain.errors import Conflict, TryLater
from domain.services.tick.ports import DueFile
from infra.deltafiles import DeltaFileItem, due_key
from infra.tables import aws_errors


class DynamoDueFiles:
    @aws_errors()
    def due(self, shard: int, now: datetime, limit: int) -> list[DueFile]:
        window = DeltaFileItem.due_at.between(
            due_key(now, only_overdue=False), due_key(now, only_overdue=True)
        )
        return [
            DueFile(item.did, int(item.due_at), only_overdue=item.due_at > 0)
            for item in DeltaFileItem.due.query(shard, window, limit=limit)
        ]

    def lease(self, file: DueFile, until: datetime) -> bool:
        # Two ticks, or a tick and a worker, meet at one file: whoever changes `due_at` first wins.
        # The version stays, since the record has not changed; its next write replaces the lease.
        try:
            with aws_errors():
                DeltaFileItem._get_connection().update_item(
                    file.did,
                    actions=[
                        DeltaFileItem.due_at.set(due_key(until, only_overdue=file.only_overdue))
                    ],
                    condition=DeltaFileItem.due_at == file.key,
                )
        except Conflict:
            return False
        except TryLater:
            pass  # a repeated revisit is harmless, and raising would strand the files just leased
        return True

"""Snapshots of the configuration."""

from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from domain.configuration.changes import Difference
from domain.errors import NotFound, Refused
from domain.search.rows import compose, fold
from domain.services.snapshots import Outcome, Snapshot
from functions.api.binding import field, mutation, query
from functions.api.call import Call
from functions.api.results import reported
from functions.wiring.snapshots import snapshots


@query("getSystemSnapshots")
def all_snapshots(call: Call) -> list[Snapshot]:
    return snapshots(call.wiring).newest_first()


@query("getSystemSnapshot")
def one(call: Call, snapshot_id: str) -> Snapshot | None:
    return snapshots(call.wiring).find(snapshot_id)


@query("getSystemSnapshotsByFilter")
def by_filter(
    call: Call,
    offset: int = 0,
    limit: int = 50,
    filter: dict[str, Any] | None = None,
    direction: str = "DESC",
    sort_field: str = "CREATED",
) -> dict[str, Any]:
    if min(offset, limit) < 0:
        raise Refused("`offset` and `limit` cannot be negative")
    given = {key: value for key, value in (filter or {}).items() if value is not None}
    words = given.get("reasonFilter") or {"name": ""}
    spelled = compose if words.get("caseSensitive") else fold
    found = [
        each
        for each in all_snapshots(call)
        if spelled(words["name"]) in spelled(each.reason or "")
        and given.get("createdAfter", each.created) <= each.created
        and each.created <= given.get("createdBefore", each.created)
    ]
    found.sort(
        key=lambda each: getattr(each, sort_field.lower()) or "", reverse=direction == "DESC"
    )
    page = found[offset : offset + limit]
    return {
        "offset": offset,
        "count": len(page),
        "total_count": len(found),
        "system_snapshots": page,
    }


@field("SystemSnapshot", "snapshot")
def body(snapshot: Snapshot, call: Call) -> dict[str, Any]:
    return snapshots(call.wiring).shown(snapshot.id)


@query("compareSnapshots")
def compare(call: Call, older: str, newer: str | None = None) -> list[Difference]:
    return snapshots(call.wiring).compare(older, newer)


@query("previewSnapshotReset")
def preview(call: Call, snapshot_id: str, hard_reset: bool = True) -> Outcome:
    return snapshots(call.wiring).restore(snapshot_id, hard=hard_reset, dry_run=True)


@mutation("snapshotSystem")
def take(call: Call, reason: str | None = None) -> Snapshot:
    return snapshots(call.wiring).take(reason)


@mutation("resetFromSnapshotWithId")
@reported
def restore(call: Call, snapshot_id: str, hard_reset: bool = True) -> list[str]:
    return snapshots(call.wiring).restore(snapshot_id, hard=hard_reset).notes


@mutation("importSnapshot")
def import_snapshot(call: Call, snapshot: dict[str, Any]) -> Snapshot:
    if snapshot["schemaVersion"] not in (1, 2) or not isinstance(snapshot["snapshot"], dict):
        raise Refused("A snapshot has a schemaVersion of 1 or 2, and an object under `snapshot`")
    try:
        id = UUID(snapshot["id"])
    except ValueError:  # DeltaFi's older ids are not UUIDs
        id = uuid5(NAMESPACE_URL, snapshot["id"])
    head = Snapshot(id=str(id), created=snapshot["created"], reason=snapshot.get("reason"))
    return snapshots(call.wiring).take_in(head, snapshot["snapshot"])


@mutation("importSnapshotAndReset")
@reported
def import_and_restore(call: Call, snapshot: dict[str, Any], hard_reset: bool = True) -> list[str]:
    return snapshots(call.wiring).restore(import_snapshot(call, snapshot).id, hard=hard_reset).notes


@mutation("deleteSnapshot")
@reported
def delete(call: Call, snapshot_id: str) -> None:
    if one(call, snapshot_id) is None:
        raise NotFound(f"Could not find a snapshot with an ID of {snapshot_id}")
    snapshots(call.wiring).remove(snapshot_id)

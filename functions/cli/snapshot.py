"""`deltafiles snapshot`: keep, compare, move and restore the whole configuration."""

from typing import Any, BinaryIO

import click
import yaml

from domain.configuration.plan_documents import FILE_BYTES, Unreadable, plain, read_documents
from functions.cli.failures import Failure
from functions.cli.flow_api import DIFFERENCES, difference_lines
from functions.cli.options import WORDS
from functions.cli.output import moment, table, text
from functions.cli.session import Session, with_session

_HEAD = "id reason created schemaVersion"
_LIST = f"{{ getSystemSnapshots {{ {_HEAD} automatic }} }}"
_TAKE = f"mutation($reason: String) {{ it: snapshotSystem(reason: $reason) {{ {_HEAD} }} }}"
_WHOLE = f"query($id: UUID!) {{ it: getSystemSnapshot(snapshotId: $id) {{ {_HEAD} snapshot }} }}"
_IMPORT = (
    f"mutation($it: SystemSnapshotInput!) {{ it: importSnapshot(snapshot: $it) {{ {_HEAD} }} }}"
)
_COMPARE = """query($older: UUID!, $newer: UUID) {
  differences: compareSnapshots(older: $older, newer: $newer) { subject field before after }
}"""
_PREVIEW = f"""query($id: UUID!, $hard: Boolean) {{
  it: previewSnapshotReset(snapshotId: $id, hardReset: $hard) {{ notes {DIFFERENCES} }}
}}"""
_RESTORE = """mutation($id: UUID!, $hard: Boolean) {
  it: resetFromSnapshotWithId(snapshotId: $id, hardReset: $hard) { success info errors }
}"""
_DELETE = "mutation($id: UUID!) { deleteSnapshot(snapshotId: $id) { success } }"


@click.group()
def snapshot() -> None:
    """Keep, compare, move and restore the whole configuration.

    An ID may be its first few characters, or `latest`.
    """


@snapshot.command()
@click.argument("reason", required=False, type=WORDS)
@with_session
def create(session: Session, reason: str | None) -> None:
    """Take a snapshot."""
    taken = session.api.mutate(_TAKE, reason=reason)["it"]
    session.out.result(taken, taken["id"])


@snapshot.command("list")
@with_session
def list_snapshots(session: Session) -> None:
    """List the snapshots, newest first."""
    found = session.api.query(_LIST)["getSystemSnapshots"]
    rows = [(each["id"], moment(each["created"]), each["reason"] or "") for each in found]
    session.out.listing(found, table(["ID", "TAKEN", "REASON"], rows), "There are no snapshots.")


@snapshot.command()
@click.argument("older", metavar="ID")
@click.argument("newer", metavar="[ID]", required=False)
@with_session
def diff(session: Session, older: str, newer: str | None) -> None:
    """Show what has changed since a snapshot, or between two."""
    ids = {"older": _id(session, older), "newer": newer and _id(session, newer)}
    found = session.api.query(_COMPARE, **ids)["differences"]
    session.out.result(found, *(list(difference_lines(found)) or [text("Nothing differs.")]))


@snapshot.command()
@click.argument("id")
@with_session
def export(session: Session, id: str) -> None:
    """Print a snapshot as YAML, or with --json as JSON. Masked values are left out."""
    whole = session.api.query(_WHOLE, id=_id(session, id))["it"]
    if session.out.as_json:
        session.out.json(whole)
    else:
        click.echo(yaml.safe_dump(whole, sort_keys=False, allow_unicode=True).encode(), nl=False)


@snapshot.command("import")
@click.argument("file", type=click.File("rb"))
@with_session
def import_snapshot(session: Session, file: BinaryIO) -> None:
    """Keep a snapshot from another stack or DeltaFi, and say what could not come over."""
    try:
        documents = plain(read_documents(file.name, file.read(FILE_BYTES + 1)))
    except Unreadable as error:
        raise Failure(f"{file.name}: {error}") from None
    keys = [*_HEAD.split(), "snapshot"]
    match documents:
        case [{"id": _, "created": _, "schemaVersion": _, "snapshot": dict()} as whole]:
            given = {key: whole.get(key) for key in keys} | {"id": str(whole["id"])}
        case _:
            raise Failure(f"{file.name} is not one snapshot, which has {', '.join(keys)}.")
    kept = session.api.query(_IMPORT, it=given)["it"]
    notes = session.api.query(_PREVIEW, id=kept["id"], hard=True)["it"]["notes"]
    session.out.result(kept | {"notes": notes}, kept["id"])
    restore = session.suggest(f"snapshot restore {kept['id']}")
    session.out.remark(*map(text, notes), f"Nothing else has changed. To use it: {restore}")


@snapshot.command()
@click.argument("id")
@click.option("--soft", is_flag=True, help="Add to what is there, and remove or stop nothing.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@with_session
def restore(session: Session, id: str, soft: bool, dry_run: bool) -> None:
    """Make the configuration what it was. A snapshot is taken first, so this can be undone too."""
    asked: dict[str, Any] = {"id": _id(session, id), "hard": not soft}
    outcome = session.api.query(_PREVIEW, **asked)["it"]
    if not dry_run:
        result = session.api.mutate(_RESTORE, **asked)["it"]
        if not result["success"]:
            raise Failure("Nothing was restored.", *result["errors"])
        outcome["notes"] = result["info"]
    shown = [*difference_lines(outcome["differences"]), *map(text, outcome["notes"])]
    session.out.result(outcome, *(shown or [text("Nothing differs.")]))
    session.out.remark("Nothing was changed." if dry_run else f"Restored {asked['id']}.")


@snapshot.command()
@click.argument("id")
@with_session
def delete(session: Session, id: str) -> None:
    """Delete a snapshot."""
    session.api.mutate(_DELETE, id=(whole := _id(session, id)))
    session.out.result({"id": whole}, f"Deleted the snapshot {whole}.")


def _id(session: Session, written: str) -> str:
    ids: list[str] = [each["id"] for each in session.api.query(_LIST)["getSystemSnapshots"]]
    found = ids[:1] if written == "latest" else [id for id in ids if id.startswith(written.lower())]
    if len(found) != 1:
        problem = "Several snapshots begin with" if found else "There is no snapshot"
        raise Failure(f"{problem} {written}.", f"See: {session.suggest('snapshot list')}")
    return found[0]

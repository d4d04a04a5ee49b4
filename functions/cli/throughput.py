"""`deltafiles stats --since`: what went through."""

import click

from functions.cli.options import KINDS
from functions.cli.output import duration, moment, shortened, size, table
from functions.cli.session import Session

_QUERY = """query($since: DateTime!, $until: DateTime, $per: ThroughputInterval,
                  $by: ThroughputGrouping, $key: String, $sources: [String!]) {
  throughput(from: $since, until: $until, interval: $per, by: $by, annotation: $key,
             dataSources: $sources) {
    start label flowType files bytes errors filtered medianMs p95Ms
  }
}"""


def show_throughput(
    session: Session,
    since: str,
    until: str | None,
    by: str | None,
    per: str | None,
    sources: tuple[str, ...],
) -> None:
    kind, _, key = (by or "").partition(":")
    if by not in (None, "source", "flow", "cause") and not (kind == "annotation" and key):
        raise click.UsageError(f"--by takes source, flow, cause or annotation:KEY, not {by!r}.")
    rows = session.api.query(
        _QUERY,
        since=since,
        until=until,
        per=per and per.upper(),
        by=kind.upper() or None,
        key=key or None,
        sources=sources,
    )["throughput"]
    columns = {
        "START": per and (lambda row: moment(row["start"])),
        kind.upper(): by and (lambda row: shortened(row["label"] or "(none)", 80)),
        "KIND": by == "flow" and (lambda row: KINDS[row["flowType"]]),
        "FILES>": lambda row: row["files"],
        "BYTES>": lambda row: size(row["bytes"]),
        "ERRORS>": lambda row: row["errors"],
        "FILTERED>": lambda row: row["filtered"],
        "MEDIAN>": lambda row: _taken(row["medianMs"]),
        "95%>": lambda row: _taken(row["p95Ms"]),
    }
    cells = {heading: cell for heading, cell in columns.items() if callable(cell)}
    shown = table(list(cells), ([cell(row) for cell in cells.values()] for row in rows))
    session.out.listing(rows, shown, "Nothing went through in that time.")


def _taken(ms: float | None) -> str:
    return "" if ms is None else duration(ms / 1000)

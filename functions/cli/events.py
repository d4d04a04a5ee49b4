"""`deltafiles events`: list and follow the system's events."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

import click
from rich.text import Text

from functions.cli.options import TIME
from functions.cli.output import text
from functions.cli.session import Session, with_session

Event = dict[str, Any]
_COLOURS = {"info": "", "success": "green", "warn": "yellow", "error": "red"}
_POLL_SECONDS = 2
# An event can be stored a little after its time, and so behind a newer one.
_OVERLAP = timedelta(minutes=5)
_MOST = 1000


@click.command()
@click.option("--since", type=TIME, default="24h", show_default=True, help="Only those after this.")
@click.option("--severity", type=click.Choice(list(_COLOURS), False), help="Only this severity.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1, _MOST),
    default=50,
    metavar="N",
    help="Only the newest N.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new ones, until Ctrl-C.")
@with_session
def events(session: Session, since: str, severity: str | None, limit: int, follow: bool) -> None:
    """List events, oldest first: outages, failures, and changes of configuration."""

    def read(start: str, size: int) -> list[Event]:
        query = {"start": start, "size": size} | ({"severity": severity} if severity else {})
        return list(reversed(session.api.request("GET", "/events", params=query).json()))

    def show(event: Event) -> None:
        if session.out.as_json:
            click.echo(json.dumps(event))
        else:
            session.out.show(_lines(event))

    if not follow:
        found = read(since, limit)
        shown = Text("\n").join(map(_lines, found))
        session.out.listing(found, shown, "There are no events in that time.")
        if len(found) == limit:
            session.out.remark(f"These are the newest {limit}. Raise --limit for more.")
        return
    found = read(since, _MOST)
    fresh, start = found[-limit:], datetime.fromisoformat(since).astimezone(UTC)
    while True:
        for event in fresh:
            show(event)
        seen = {event["id"] for event in found}
        if found:
            start = max(start, datetime.fromisoformat(found[-1]["timestamp"]) - _OVERLAP)
        session.api.sleep(_POLL_SECONDS)
        found = read(start.isoformat(), _MOST)
        fresh = [event for event in found if event["id"] not in seen]


def _lines(event: Event) -> Text:
    time = f"{datetime.fromisoformat(event['timestamp']).astimezone():%Y-%m-%d %H:%M:%S}  "
    severity = text(f"{event['severity']:<9}", _COLOURS[event["severity"]])
    details = [text(f"    {line}", "dim") for line in (event["content"] or "").splitlines()[:10]]
    return Text("\n").join([text(time) + severity + text(event["summary"]), *details])

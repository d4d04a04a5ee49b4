"""The index function: appends a row for each changed record to history's tail."""

from typing import Any

from functions.observability import observed
from functions.wiring import search
from functions.wiring.core import wiring


@observed
def handler(event: dict[str, Any], context: Any) -> None:
    """A fault of the platform fails the batch, which comes again until it succeeds."""
    services = wiring()
    rows, probes = search.records(services).changed(event["Records"])
    if rows:
        services.tail.append(rows)
    services.marks.note(probes)

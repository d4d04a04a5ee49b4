"""The index function: keeps postings and counters in step with the records' stream."""

from contextlib import suppress
from typing import Any

from domain.errors import Conflict
from domain.search.projection import Projector
from functions.observability import observed
from functions.wiring import search
from functions.wiring.core import wiring
from infra.search.stream import read_batch
from infra.search.writer import DynamoIndexWriter


@observed
def handler(event: dict[str, Any], context: Any) -> None:
    """A failure fails the whole batch. Lambda halves it and tries again, and repeats are safe."""
    services = wiring()
    control, reader = search.control(services), services.reading().index
    batch = read_batch(event["Records"], services.deltafiles)
    if batch.written or batch.touched:
        layout = reader.layout()
        if not layout.revision:
            # Stored before the first posting, so that a new Shards parameter cannot hide any.
            with suppress(Conflict):
                control.save(layout)
            layout = reader.layout()
        writer = DynamoIndexWriter(services.settings.index_table, services.clock, services.parallel)
        projector = Projector(writer, services.deltafiles, services.clock, services.parallel)
        if layout.filling:
            projector.project(layout.live, batch.written)
            projector.project(layout.filling, batch.written | batch.touched)
        else:
            projector.project(layout.live, batch.written | batch.touched)
    control.note_probes(batch.probes)

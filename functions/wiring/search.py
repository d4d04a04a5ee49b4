"""Connects the rebuild and the records' stream to history."""

import msgspec

from domain.search.rebuild import Rebuilder
from functions.observability import logger
from functions.wiring.core import Wiring
from infra import aws
from infra.search.records import DynamoRecords
from infra.tables import aws_errors


def rebuilder(wiring: Wiring) -> Rebuilder:
    return Rebuilder(wiring.heads, wiring.index.function, wiring.configuration, wiring.clock)


def records(wiring: Wiring) -> DynamoRecords:
    @aws_errors()
    def set_aside(did: str) -> None:
        logger.exception("record left out of history", did=did)
        aws.client("sqs").send_message(
            QueueUrl=wiring.settings.index_failures_queue_url,
            MessageBody=msgspec.json.encode({"unreadable": did}).decode(),
        )

    return DynamoRecords(
        wiring.settings, wiring.deltafiles, wiring.clock, wiring.parallel, set_aside
    )

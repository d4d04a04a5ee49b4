"""The dead-letter function: the last try for work that keeps failing."""

from typing import Any

import msgspec
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from domain.engine.work import RunSource, Work
from domain.engine.worker import handle_dead_letter
from functions.observability import logger, observed
from functions.sqs import process_batch
from functions.wiring.core import wiring


@observed
def handler(event: dict[str, Any], context: Any) -> Any:
    return process_batch(event, _handle)


def _handle(record: SQSRecord) -> None:
    work: Work | RunSource = msgspec.json.decode(record.body, type=Work | RunSource)
    if isinstance(work, RunSource):
        return  # the tick sends the run again when its lease ends
    logger.thread_safe_append_keys(did=work.did)
    logger.warning("dead letter")
    wiring().count("DeadLetters")
    handle_dead_letter(wiring(), work)

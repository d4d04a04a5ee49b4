"""The action function: a worker on the actions queue."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from domain.engine import worker
from domain.engine.work import RunSource, Work
from domain.errors import TryLater
from domain.ports import Dispatch
from domain.services.timed.run import run
from functions.observability import logger, observed
from functions.sqs import process_batch, receive_count
from functions.wiring.core import wiring

# No action starts later than this into a batch, so each has nearly the whole timeout to itself,
# and a slow one does not hold up the messages behind it for long.
_START_WITHIN = timedelta(seconds=15)
_RETRY_SECONDS = 15


@observed
def handler(event: dict[str, Any], context: Any) -> Any:
    services = wiring()
    until = services.clock.now() + _START_WITHIN

    def handle(record: SQSRecord) -> None:
        work: Work | RunSource = msgspec.json.decode(record.body, type=Work | RunSource)
        logger.thread_safe_append_keys(did=work.run if isinstance(work, RunSource) else work.did)
        deliveries = receive_count(record)
        try:
            if services.clock.now() >= until and deliveries == 1:
                # As a new message, since a failed one would be a step nearer the dead letters.
                group = record.attributes.message_group_id or "handed-back"
                services.queue.send([Dispatch(work, group)])
            elif isinstance(work, RunSource):
                run(services, work)
            else:
                worker.handle(services, work, redelivered=deliveries > 1, until=until)
        except Exception:
            with suppress(TryLater):
                services.queue.redeliver(record.receipt_handle, _RETRY_SECONDS * deliveries)
            raise

    return process_batch(event, handle)

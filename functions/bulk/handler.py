"""The bulk function: selects and applies bulk jobs, and does retention's work on many files."""

from typing import Any

import msgspec
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from domain.services import worker
from domain.services.jobs.job import JobWork
from domain.services.work import BulkWork
from functions.observability import logger, observed
from functions.sqs import process_batch, receive_count
from functions.wiring.bulk import bulk, bulk_queue
from functions.wiring.core import wiring


@observed
def handler(event: dict[str, Any], context: Any) -> Any:
    return process_batch(event, _handle)


def _handle(record: SQSRecord) -> None:
    work: BulkWork = msgspec.json.decode(record.body, type=BulkWork)
    logger.thread_safe_append_keys(job=work.job if isinstance(work, JobWork) else None)
    delivery = receive_count(record)
    try:
        worker.handle(bulk(wiring()), work, delivery)
    except Exception:
        # An operator may be waiting for a job, and the queue's own timeout is six minutes.
        if isinstance(work, JobWork):
            bulk_queue(wiring()).redeliver(record.receipt_handle, 3 ** (delivery - 1))
        raise

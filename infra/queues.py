"""Sends work to SQS."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from domain.ports import Clock, Dispatch, Parallel
from domain.retry import until_done
from infra import aws
from infra.faults import is_lasting, refusal
from infra.tables import aws_errors

_BATCH = 10
_GROUP_CHARACTERS = 128


class SqsQueue:
    def __init__(self, url: str, clock: Clock, parallel: Parallel) -> None:
        self._url = url
        self._clock = clock
        self._parallel = parallel

    def send(self, dispatches: Sequence[Dispatch[object]]) -> None:
        entries = [
            {
                "Id": str(number),
                "MessageBody": msgspec.json.encode(dispatch.work).decode(),
                "MessageGroupId": quote(dispatch.group)[:_GROUP_CHARACTERS],
                "DelaySeconds": dispatch.delay_seconds,
            }
            for number, dispatch in enumerate(dispatches)
        ]
        batches = [entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH)]
        self._parallel(lambda batch: until_done(self._clock, batch, self._send_batch), batches)

    @aws_errors()
    def depth(self) -> int:
        name = "ApproximateNumberOfMessages"
        reply = aws.client("sqs").get_queue_attributes(QueueUrl=self._url, AttributeNames=[name])
        return int(reply["Attributes"][name])

    @aws_errors()
    def redeliver(self, receipt: str, seconds: int) -> None:
        """Bring a received message back sooner than its visibility timeout would."""
        aws.client("sqs").change_message_visibility(
            QueueUrl=self._url, ReceiptHandle=receipt, VisibilityTimeout=seconds
        )

    @aws_errors()
    def _send_batch(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Gives the entries that failed, which they can under HTTP 200."""
        reply = aws.client("sqs").send_message_batch(QueueUrl=self._url, Entries=entries)
        for entry in reply.get("Failed", []):
            if is_lasting(entry.get("Code", "")):
                raise refusal("SendMessageBatch", entry["Code"], entry.get("Message"))
        failed = {entry["Id"] for entry in reply.get("Failed", [])}
        return [entry for entry in entries if entry["Id"] in failed]

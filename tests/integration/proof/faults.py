"""What AWS can do to one call, and moto never does."""

import re
from datetime import timedelta
from enum import StrEnum

from botocore.exceptions import ReadTimeoutError

from tests.integration.proof import dynamo
from tests.integration.proof.dynamo import refusal

_THROTTLED = {"dynamodb": "ThrottlingException", "s3": "SlowDown"}
_FORBIDDEN = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_GROUP = re.compile("[!-~]{1,128}")
_WRITES = ("PutItem", "UpdateItem", "DeleteItem")


class Death(BaseException):
    """The function's process is gone. Whatever catches this can make no further call."""


class Fault(StrEnum):
    DIES_BEFORE = "dies before"
    DIES_AFTER = "dies after"
    THROTTLED = "throttled"
    """For longer than botocore retries. A transaction is cancelled, which botocore passes on."""
    RETRIED = "reply lost, retried"
    TIMED_OUT = "reply lost, timed out"
    STALLED = "stalled"
    STALE = "stale read"
    CONFLICT = "transaction conflict"
    PARTLY_DONE = "batch partly done"


class Injector:
    def __init__(self, random, clock):
        self._random = random
        self._clock = clock
        self._past = dynamo.Past()
        self._transacted = set()

    def possible(self, fault, call):
        match fault:
            case Fault.STALE:
                reads = call.operation in ("GetItem", "Query", "Scan", "BatchGetItem")
                asked = call.params.get("RequestItems", {"": call.params}).values()
                return reads and not all(each.get("ConsistentRead") for each in asked)
            case Fault.CONFLICT:
                return call.operation == "TransactWriteItems" or (
                    call.operation in _WRITES and dynamo.keys(call)[0] in self._transacted
                )
            case Fault.PARTLY_DONE:
                return call.operation in ("BatchGetItem", "BatchWriteItem", "SendMessageBatch")
            case Fault.THROTTLED | Fault.RETRIED:
                return call.service != "sink"
        return True

    def make(self, call, proceed, fault):
        """Make the call as AWS would answer it, with `fault` if that is not None."""
        if call.operation == "TransactWriteItems":
            self._transacted.update(dynamo.keys(call))
            # botocore makes one up, and sends the same with each retry.
            call.params.setdefault("ClientRequestToken", self._random.randbytes(16).hex())
        params = call.params

        def land(**instead):
            call.params = params | instead  # a copy, since botocore uses up an S3 body
            return self._land(call, proceed)

        match fault:
            case Fault.DIES_BEFORE:
                raise Death
            case Fault.DIES_AFTER:
                try:
                    land()
                finally:
                    raise Death
            case Fault.THROTTLED if call.operation == "TransactWriteItems":
                raise self._cancelled(call, "ThrottlingError")
            case Fault.THROTTLED:
                raise refusal(call.operation, _THROTTLED.get(call.service, "RequestThrottled"))
            case Fault.RETRIED:
                land()
                self._clock.sleep(5)
            case Fault.TIMED_OUT:
                land()
                self._clock.sleep(self._random.uniform(5, 20))
                raise ReadTimeoutError(endpoint_url=call.service)
            case Fault.STALLED:
                self._clock.sleep(self._random.choice([0.2, 1, 4, 20, 70]))
            case Fault.STALE:
                lag = timedelta(seconds=self._random.choice([0.1, 1, 10, 30]))
                with self._past.as_of(self._clock.now() - lag):
                    return land()
            case Fault.CONFLICT:
                raise self._conflict(call)
            case Fault.PARTLY_DONE:
                return self._partly(call, land)
        return land()

    def _land(self, call, proceed):
        if call.operation == "SendMessageBatch":
            return _send(call, proceed)
        keys = dynamo.keys(call)
        if len(set(keys)) < len(keys):
            raise refusal(call.operation, "ValidationException")
        self._past.note(call, self._clock.now())
        reply = proceed()
        if call.operation == "BatchGetItem":
            for items in reply["Responses"].values():
                self._random.shuffle(items)
        return reply

    def _conflict(self, call):
        if call.operation in _WRITES:
            return refusal(call.operation, "TransactionConflictException")
        return self._cancelled(call, "TransactionConflict")

    def _cancelled(self, call, reason):
        reasons = [{"Code": "None"} for _ in call.params["TransactItems"]]
        self._random.choice(reasons)["Code"] = reason
        return refusal(call.operation, "TransactionCanceledException", CancellationReasons=reasons)

    def _partly(self, call, land):
        def halves(entries, least):
            mixed = self._random.sample(entries, len(entries))
            cut = self._random.randint(least, max(least, len(mixed) - 1))
            return mixed[:cut], mixed[cut:]

        if call.operation == "SendMessageBatch":
            sent, left = halves(call.params["Entries"], 0)
            reply = land(Entries=sent) if sent else {}
            failed = [_failure(entry, "InternalError", False) for entry in left]
            return reply | {"Failed": reply.get("Failed", []) + failed}
        # DynamoDB does at least one, or else throttles the whole call.
        [(table, asked)] = call.params["RequestItems"].items()
        if call.operation == "BatchWriteItem":
            done, left = halves(asked, 1)
            reply = land(RequestItems={table: done})
            return reply | {"UnprocessedItems": {table: left} if left else {}}
        done, left = halves(asked["Keys"], 1)
        reply = land(RequestItems={table: asked | {"Keys": done}})
        return reply | {"UnprocessedKeys": {table: asked | {"Keys": left}} if left else {}}


def _send(call, proceed):
    entries = call.params["Entries"]
    refused = [
        entry
        for entry in entries
        if _FORBIDDEN.search(entry["MessageBody"])
        or not _GROUP.fullmatch(entry.get("MessageGroupId", "none"))
    ]
    call.params["Entries"] = [entry for entry in entries if entry not in refused]
    reply = proceed() if call.params["Entries"] else {}
    failed = [_failure(entry, "InvalidMessageContents", True) for entry in refused]
    return reply | {"Failed": reply.get("Failed", []) + failed}


def _failure(entry, code, senders):
    return {"Id": entry["Id"], "Code": code, "SenderFault": senders}

"""What the adapters make of AWS's refusals, and how long they wait for its slow calls."""

import logging
from collections import defaultdict
from uuid import uuid4

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from domain.model.content import Segment
from functions.wiring.core import wiring
from infra.aws import client
from infra.content import PART_BYTES
from infra.multipart import S3Objects
from tests.support.flows import action, set_state, sink, source, transform

DENIED = "User: arn:aws:sts::1:assumed-role/api is not authorized to perform: the:Action"
HEADERS = {"DataSource": "in", "Filename": "a.txt", "Content-Type": "text/plain"}


@pytest.fixture(autouse=True)
def pipeline(stack, listener):
    source(stack, "in", "raw")
    sink(stack, "out", "raw", listener.url)


@pytest.fixture
def log(caplog):
    logger = logging.getLogger("deltafiles")
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)


def refuse(stack, operation, code, times=99, **more):
    left = iter(range(times))

    def interceptor(call, proceed):
        if call.operation == operation and next(left, None) is not None:
            raise ClientError({"Error": {"Code": code, "Message": DENIED}, **more}, operation)
        return proceed()

    stack.interceptors.append(interceptor)


def cancel_transactions(stack, reason, times=99):
    reasons = [{"Code": "None"}, {"Code": reason}]
    code = "TransactionCanceledException"
    refuse(stack, "TransactWriteItems", code, times, CancellationReasons=reasons)


def post(stack):
    return stack.request("POST", "/api/v2/deltafile/ingress", headers=HEADERS, body=b"hello")


def count(stack, operation):
    return [call.operation for call in stack.calls].count(operation)


@pytest.mark.parametrize(
    ("operation", "code"),
    [
        ("PutItem", "AccessDeniedException"),
        ("PutItem", "ValidationException"),
        ("GetItem", "ResourceNotFoundException"),
        ("PutObject", "AccessDenied"),
    ],
)
def test_a_lasting_fault_says_what_it_is_and_logs_what_was_denied(stack, log, operation, code):
    refuse(stack, operation, code)

    reply = post(stack)

    assert reply.status == 500
    assert reply.text.startswith(f"{operation} failed: {code}. Trying again will not help.")
    assert "arn:" not in reply.text
    assert any(DENIED in message for message in log.messages)


def test_a_denied_send_is_logged_though_the_file_is_accepted(stack, log):
    refuse(stack, "SendMessageBatch", "AccessDenied")

    assert post(stack).status == 200
    assert any(DENIED in message for message in log.messages)


def test_an_action_that_is_denied_becomes_an_error_after_a_minute(stack):
    transform(stack, "describe", "raw", "described", action("metadata.MetadataToContent"))
    did = stack.ingest("in")
    stack.index()
    refuse(stack, "PutObject", "AccessDenied")

    stack.settle()
    for delay in (1, 2, 4, 8, 16, 32):
        stack.clock.advance(delay)
        stack.settle()

    [failed] = [flow.actions[-1] for flow in stack.deltafile(did).flows if flow.error_cause]
    assert failed.error_context.startswith("PutObject failed: AccessDenied. Trying again will not")


@pytest.mark.parametrize(
    ("reason", "times", "status", "tries"),
    [
        ("ThrottlingError", 3, 200, 4),
        ("ProvisionedThroughputExceeded", 1, 200, 2),
        ("ThrottlingError", 99, 503, 4),
        ("ValidationError", 99, 500, 1),
    ],
)
def test_a_throttled_transaction_gets_four_tries(stack, reason, times, status, tries):
    set_state(stack, "DATA_SINK", "out", "PAUSED")
    cancel_transactions(stack, reason, times)
    stack.calls.clear()

    assert (post(stack).status, count(stack, "TransactWriteItems")) == (status, tries)


def test_copying_a_part_and_joining_parts_may_take_longer_than_other_calls(stack, monkeypatch):
    timeouts, make_call = defaultdict(list), BaseClient._make_api_call

    def note(aws, operation, params):
        timeouts[operation].append(aws.meta.config.read_timeout)
        return make_call(aws, operation, params)

    monkeypatch.setattr(BaseClient, "_make_api_call", note)
    [written] = wiring().content.write(str(uuid4()), [bytes(PART_BYTES)])
    objects = S3Objects(stack.template.ref("ContentBucket"), local=True)
    copy = objects.content(Segment(uuid="copy", did=written.did, size=written.size))
    ticket = copy.start()
    copy.copy_part(ticket, 1, written)
    copy.finish(ticket)
    monkeypatch.undo()

    assert (timeouts["UploadPartCopy"], timeouts["CompleteMultipartUpload"]) == ([20], [120, 20])


def test_an_inbox_copy_leaves_the_objects_annotations_behind(stack):
    client("s3").put_object(Bucket=stack.template.ref("ContentBucket"), Key="inbox/in/a", Body=b"a")

    stack.settle()

    [copy] = [call.params for call in stack.calls if call.operation == "CopyObject"]
    assert copy["AnnotationDirective"] == "EXCLUDE"

"""Under a fault that lasts, messages and deliveries grow only with the branches and the time."""

from collections import Counter

import pytest
from botocore.exceptions import ClientError

from domain.errors import TryLater
from domain.services import resume_policies
from domain.services.work import ApplyResumePolicies, for_policies
from functions.wiring.bulk import bulk
from functions.wiring.core import Wiring, wiring
from infra.aws import client
from tests.integration.engine.test_split_and_join import zipped
from tests.support.flows import action, sink, source, transform
from tests.support.policies import load_resume_policies

SINKS = 5


@pytest.fixture(autouse=True)
def pipeline(stack):
    source(stack, "in", "raw")
    stack.allow_failures = True


def fan_out(stack, listener):
    for number in range(SINKS):
        sink(stack, f"out-{number}", "raw", listener.url)


def throttle(stack, when):
    def interceptor(call, proceed):
        if when(call):
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, call.operation)
        return proceed()

    stack.interceptors.append(interceptor)


def writes_a_record(call):
    return call.function != "api" and "did" in call.params.get("Item", {})


def send_everything_twice(stack):
    """As botocore does when each first reply is lost."""

    def interceptor(call, proceed):
        return proceed() and proceed() if call.operation == "SendMessageBatch" else proceed()

    stack.interceptors.append(interceptor)


def sent(stack):
    entries = (entry for call in stack.calls for entry in call.params.get("Entries", ()))
    return Counter(entry["MessageBody"] for entry in entries)


def wait(stack, *waits):
    stack.settle()
    for seconds in waits:
        stack.clock.advance(seconds)
        stack.settle()


def test_a_sink_whose_result_cannot_be_written_does_not_send_its_siblings(stack, listener):
    fan_out(stack, listener)
    did = stack.ingest("in")
    throttle(stack, writes_a_record)

    wait(stack, 15, 30, 45, 661)

    assert (len(listener.delivered), sent(stack).total()) == (3 * SINKS, SINKS)
    stack.interceptors.clear()
    wait(stack, 661)
    assert stack.deltafile(did).stage == "COMPLETE"


def test_a_revisit_that_cannot_write_sends_nothing(stack, listener):
    fan_out(stack, listener)
    stack.ingest("in")
    stack.queues["action"].receive()
    stack.clock.advance(17 * 60)
    throttle(stack, writes_a_record)
    stack.calls.clear()

    stack.tick()
    wait(stack, 15, 30)

    assert ["Revisit" in body for body in sent(stack)] == [True]


def test_a_failing_branch_does_not_send_the_children_of_a_split_beside_it(stack, listener):
    transform(stack, "cut", "raw", "parts", action("compress.Decompress"), action("split.Split"))
    transform(stack, "beside", "raw", "parts", action("metadata.ModifyMetadata"))
    sink(stack, "parts", "parts", listener.url)
    did = stack.ingest("in", zipped(a=b"1", b=b"2"))

    def once_promised(call):
        return writes_a_record(call) and any(flow.split for flow in stack.deltafile(did).flows)

    throttle(stack, lambda call: once_promised(call) and call.params["Item"]["version"]["N"] != "1")
    wait(stack, 15)

    assert max(sent(stack).values()) == 2


def test_copies_of_a_message_that_is_put_off_do_not_multiply(stack, listener, monkeypatch):
    def throttled(*_):
        raise TryLater("throttled")

    sink(stack, "out", "raw", listener.url)
    monkeypatch.setattr(Wiring, "run_action", throttled)
    send_everything_twice(stack)
    did = stack.ingest("in")

    wait(stack, 1, 2, 4, 8)

    assert stack.queued() == 2
    monkeypatch.undo()
    wait(stack, 16)
    assert (stack.deltafile(did).stage, len(listener.delivered)) == ("COMPLETE", 1)


def test_a_paced_job_whose_chunks_cannot_be_claimed_does_not_multiply_them(stack, listener):
    sink(stack, "out", "raw", listener.url, state="PAUSED")
    for _ in range(4):
        stack.ingest("in")
    stack.clock.advance(1)
    job = "operation: PIN, filter: {}, ratePerSecond: 1"
    stack.settle()
    stack.graphql(f"mutation {{ startBulkJob(input: {{{job}}}) {{ id }} }}")
    throttle(stack, lambda call: "claimed" in str(call.params.get("ExpressionAttributeNames")))

    wait(stack, 1, 1, 1, 361, 361, 361)

    assert stack.failures
    assert max(times for body, times in sent(stack).items() if "ApplyChunk" in body) == 1


def test_copies_of_a_step_in_applying_policies_do_not_each_go_on(stack, monkeypatch):
    steps = []
    load_resume_policies(
        stack, {"name": "again", "dataSource": "in", "maxAttempts": 5, "backOff": {"delay": 10}}
    )
    monkeypatch.setattr(resume_policies, "apply", lambda *given: steps.append(given))

    bulk(wiring()).queue.send([for_policies(ApplyResumePolicies(policies=[], cursor="c"))] * 2)
    stack.settle()

    assert len(steps) == 1


def test_copies_of_the_event_of_an_inbox_object_that_must_wait_do_not_multiply(stack, listener):
    sink(stack, "out", "raw", listener.url)
    stack.graphql("""mutation { setRestDataSourceRateLimit(
      name: "in", rateLimit: {unit: FILES, maxAmount: 1, durationSeconds: 600}) }""")
    stack.ingest("in")
    send_everything_twice(stack)
    client("s3").put_object(Bucket=stack.template.ref("ContentBucket"), Key="inbox/in/a", Body=b"a")

    wait(stack, 10, 20, 40)

    assert stack.queued("InboxQueue") == 2
    wait(stack, 900)
    assert b"a" in listener.delivered

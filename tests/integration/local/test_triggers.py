"""The local event source mappings, with stand-ins for the functions."""

from infra.aws import client
from infra.local.runtime import InvocationFailed
from infra.local.template import FUNCTION
from infra.local.triggers import QueueTrigger, StreamTrigger


def mapping(stack, function):
    [event] = stack.template.resources(FUNCTION)[function]["Events"].values()
    return event["Properties"]


def send(stack, body, **more):
    client("sqs").send_message(
        QueueUrl=stack.template.ref("ActionsQueue"), MessageBody=body, **more
    )


def crash(_function, _event):
    raise InvocationFailed


def test_only_a_reported_failure_comes_back_and_only_after_its_visibility_timeout(stack):
    seen = []

    def fail_bad(_function, event):
        records = event["Records"]
        seen.append([(r["body"], r["attributes"]["ApproximateReceiveCount"]) for r in records])
        failed = [{"itemIdentifier": r["messageId"]} for r in records if r["body"] == "bad"]
        return {"batchItemFailures": failed}

    trigger = QueueTrigger("action", mapping(stack, "ActionFunction"), fail_bad)
    send(stack, "good")
    send(stack, "bad")

    for seconds in (0, 659, 1):
        stack.clock.advance(seconds)
        trigger.poll()

    assert seen == [[("good", "1"), ("bad", "1")], [("bad", "2")]]


def test_a_delayed_message_waits_for_the_clock(stack):
    trigger = QueueTrigger("action", mapping(stack, "ActionFunction"), lambda *_: None)
    send(stack, "later", DelaySeconds=30)

    stack.clock.advance(29)
    assert (trigger.poll(), stack.queued()) == (0, 1)
    stack.clock.advance(1)
    assert (trigger.poll(), stack.queued()) == (1, 0)


def test_a_message_that_always_crashes_is_dead_lettered_and_then_parked(stack):
    actions = QueueTrigger("action", mapping(stack, "ActionFunction"), crash)
    dead_letters = QueueTrigger("dead_letter", mapping(stack, "DeadLetterFunction"), crash)
    send(stack, "poison")

    tries = [0, 0]
    for _ in range(12):
        tries = [tries[0] + actions.poll(), tries[1] + dead_letters.poll()]
        stack.clock.advance(660)

    assert tries == [3, 6]
    assert stack.queued("ParkedQueue") == 1


def test_a_failing_stream_batch_comes_again_until_it_succeeds_and_none_overtakes_it(stack):
    seen, failed = [], []

    def index(_function, event):
        dids = [record["dynamodb"]["Keys"]["did"]["S"] for record in event["Records"]]
        if "b" in dids and len(failed) < 30:
            failed.append(dids)
            raise InvocationFailed
        seen.extend(dids)

    trigger = StreamTrigger("index", mapping(stack, "IndexFunction"), index)
    for did in "abcd":
        item = {"did": {"S": did}}
        client("dynamodb").put_item(TableName=stack.template.ref("DeltaFilesTable"), Item=item)
        trigger.poll()
    for _ in range(30):
        trigger.poll()

    assert "".join(seen) == "abcd"

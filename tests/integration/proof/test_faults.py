"""The fault layer does what it says, or the soak would prove nothing."""

from contextlib import suppress

import pytest

from functions.wiring.core import wiring
from infra.aws import client
from infra.local.runtime import Function
from tests.integration.proof.faults import Fault
from tests.integration.proof.pollers import messages
from tests.integration.proof.recovery import scan
from tests.integration.proof.world import World


@pytest.fixture
def world():
    with World() as opened:
        yield opened


def run_as_handler(world, work, fault=None):
    """Gives the result of `work`, or what it raised."""
    outcome = []

    def handler(event, context):
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Function, "load", lambda _: handler)
        world.choose_fault = lambda call: fault if world.injector.possible(fault, call) else None
        world.spawn(world.tick)
        while world.clock.tasks:
            world.clock.resume(world.clock.first())
    return outcome[0] if outcome else None


def key(name):
    return {"pk": {"S": name}, "sk": {"S": "row"}}


def put(world, name, **more):
    table = world.template.ref("StateTable")
    return client("dynamodb").put_item(TableName=table, Item=key(name), **more)


def rows(world):
    return sorted(item["pk"]["S"] for item in scan(world, "StateTable"))


@pytest.mark.parametrize(("fault", "left"), [(Fault.DIES_BEFORE, []), (Fault.DIES_AFTER, ["a"])])
def test_nothing_runs_after_a_death_and_the_next_start_is_cold(world, fault, left):
    def stubborn():
        with suppress(BaseException):
            put(world, "a")
        put(world, "b")

    warm = run_as_handler(world, wiring)
    assert run_as_handler(world, wiring) is warm

    assert run_as_handler(world, stubborn, fault) is None

    assert rows(world) == left
    assert run_as_handler(world, wiring) is not warm


def test_a_function_dies_at_its_timeout(world):
    run_as_handler(world, lambda: [put(world, "a"), world.clock.sleep(61), put(world, "b")])

    assert rows(world) == ["a"]


@pytest.mark.parametrize(
    ("fault", "error", "left"),
    [
        (Fault.RETRIED, "ConditionalCheckFailedException", ["a"]),
        (Fault.TIMED_OUT, "Read timeout", ["a"]),
        (Fault.THROTTLED, "ThrottlingException", []),
    ],
)
def test_a_write_that_fails_may_have_landed(world, fault, error, left):
    only_once = "attribute_not_exists(pk)"

    raised = run_as_handler(world, lambda: put(world, "a", ConditionExpression=only_once), fault)

    assert (error in str(raised), rows(world)) == (True, left)


@pytest.mark.parametrize(("consistent", "answers"), [(True, {True}), (False, {True, False})])
def test_only_an_eventually_consistent_read_can_be_stale(world, consistent, answers):
    def read_back(name):
        put(world, name)
        world.clock.sleep(2)
        return "Item" in client("dynamodb").get_item(
            TableName=world.template.ref("StateTable"), Key=key(name), ConsistentRead=consistent
        )

    found = run_as_handler(world, lambda: {read_back(name) for name in "abcdefghij"}, Fault.STALE)

    assert found == answers


def test_a_batch_is_partly_done_and_may_not_name_a_key_twice(world):
    table = world.template.ref("StateTable")

    def write(names):
        puts = [{"PutRequest": {"Item": key(name)}} for name in names]
        return client("dynamodb").batch_write_item(RequestItems={table: puts})

    reply = run_as_handler(world, lambda: write("abc"), Fault.PARTLY_DONE)

    left = [each["PutRequest"]["Item"]["pk"]["S"] for each in reply["UnprocessedItems"][table]]
    assert sorted(left + rows(world)) == ["a", "b", "c"]
    assert "ValidationException" in str(run_as_handler(world, lambda: write("dd")))


def test_sqs_refuses_a_forbidden_character_under_http_200(world):
    url = world.template.ref("ParkedQueue")
    entries = [{"Id": "bad", "MessageBody": "\x00"}, {"Id": "good", "MessageBody": "é"}]

    reply = run_as_handler(
        world, lambda: client("sqs").send_message_batch(QueueUrl=url, Entries=entries)
    )

    assert ([each["Id"] for each in reply["Failed"]], len(messages(url))) == (["bad"], 1)

"""What the engine makes of a plugin's function that misbehaves."""

from uuid import uuid4

import pytest
from botocore.exceptions import ReadTimeoutError

from functions.wiring.core import wiring
from tests.support.flows import action, sink, source, transform
from tests.support.plugins import FakePlugin, install

INVALID = "Invalid action event received"


@pytest.fixture
def plugin(stack):
    plugin = FakePlugin(stack)
    install(stack)
    source(stack, "in", "a")
    transform(stack, "t", "a", "b", action("com.example.Stamp"))
    sink(stack, "out", "b", action("egress.FilterEgress"))
    return plugin


def last_action(stack, did):
    return stack.deltafile(did).flows[1].actions[-1]


def test_a_crash_or_a_malformed_result_is_an_error_that_can_be_resumed(stack, plugin):
    def result(**changes):
        return lambda event: {"result": plugin.stamp(event)["result"] | changes}

    def segment(**changes):
        def run(event):
            event["deltaFileMessages"][0]["contentList"][0]["segments"][0] |= changes
            return plugin.stamp(event)

        return run

    dids = []
    for plugin.run, cause, context in [
        (lambda _: 1 / 0, "Plugin crashed", "ZeroDivisionError"),
        (lambda _: {"unknownAction": True}, "Plugin has no such action", "com.example.Stamp"),
        (lambda _: None, INVALID, "Expected `object`, got `null`"),
        (lambda _: {}, INVALID, "holds no result"),
        (lambda _: {"stored": {"uuid": str(uuid4()), "size": 9}}, INVALID, "no longer stored"),
        (result(transform=[]), INVALID, "holds no output"),
        (result(type="FILTER"), INVALID, "holds no output"),
        (result(type="EGRESS"), INVALID, ""),
        (result(did=str(uuid4())), INVALID, "another DeltaFile"),
        (segment(did=str(uuid4())), INVALID, "was not given"),
        (segment(uuid="../other"), INVALID, "matching regex"),
        (segment(offset=-1), INVALID, "negative"),
        (segment(size=2**70), INVALID, "ends past the 5 bytes"),
        (segment(offset=1), INVALID, "ends past the 5 bytes"),
        (segment(uuid=str(uuid4())), INVALID, "is not stored"),
    ]:
        dids.append(stack.ingest("in"))
        stack.settle()
        failed = last_action(stack, dids[-1])
        assert failed.error_cause == cause
        assert context in failed.error_context

    plugin.run = plugin.stamp
    stack.graphql("mutation($dids: [UUID!]!) { resume(dids: $dids) { success } }", dids=dids[:3])
    stack.settle()
    assert {stack.deltafile(did).stage for did in dids[:3]} == {"COMPLETE"}


@pytest.mark.parametrize(("missing", "state"), [(0, "COMPLETE"), (1, "ERROR")])
def test_a_result_with_many_new_objects_is_checked_by_one_listing(stack, plugin, missing, state):
    def save_many(event):
        did, reply = event["actionContext"]["did"], plugin.stamp(event)
        saved = [wiring().content.write(did, [b"x"])[0].uuid for _ in range(20)]
        segments = [
            {"uuid": uuid, "did": did, "size": 1} for uuid in saved + [str(uuid4())] * missing
        ]
        reply["result"]["transform"][0]["content"][0]["segments"] = segments
        return reply

    plugin.run = save_many
    did = stack.ingest("in")
    stack.settle()

    assert last_action(stack, did).state == state
    looks = [call.operation for call in stack.calls if call.operation.startswith(("Head", "List"))]
    assert looks == ["ListObjectsV2"]


def test_a_function_that_never_replies_is_an_error(stack, plugin):
    def hang(call, proceed):
        if call.operation == "Invoke":
            raise ReadTimeoutError(endpoint_url="lambda")
        return proceed()

    stack.interceptors.append(hang)
    did = stack.ingest("in")
    stack.settle()
    assert last_action(stack, did).error_cause == "Plugin timed out"


def test_a_throttled_invocation_is_retried(stack, plugin):
    plugin.function.throttled = True
    did = stack.ingest("in")
    stack.run_for(10)
    assert last_action(stack, did).state == "QUEUED"
    plugin.function.throttled = False
    stack.run_for(10)
    assert (stack.deltafile(did).stage, last_action(stack, did).attempt) == ("COMPLETE", 1)


def test_a_broken_deployment_queues_data_even_before_a_tick_has_seen_it(stack, plugin):
    handler, plugin.function.handler = plugin.function.handler, lambda _: 1 / 0
    plugin.redeploy("2")
    did = stack.ingest("in")
    stack.settle()
    stack.run_for(20)
    assert stack.deltafile(did).paused

    plugin.function.handler = handler
    plugin.redeploy("3")
    stack.run_for(15)
    assert last_action(stack, did).metadata == {"version": "3"}

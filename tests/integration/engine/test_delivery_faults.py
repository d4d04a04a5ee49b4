"""Repeats, races, lost replies and poison messages."""

import os

import pytest

from domain.engine.updates import update
from domain.errors import TryLater
from functions.wiring.core import Wiring, wiring
from infra.aws import client
from tests.support.flows import action, sink, source, transform


@pytest.fixture(autouse=True)
def pipeline(stack, listener):
    source(stack, "in", "raw")
    transform(stack, "tidy", "raw", "clean", action("metadata.ModifyMetadata"))
    sink(stack, "out", "clean", listener.url)


def bump(file):
    file.requeue_count += 1


def once(stack, operation, instead):
    """Replace the next such call of a handler."""

    def interceptor(call, proceed):
        if call.operation != operation:
            return proceed()
        stack.interceptors.remove(interceptor)
        return instead(proceed)

    stack.interceptors.append(interceptor)


def test_a_repeated_message_changes_nothing(stack, listener):
    did = stack.ingest("in")
    records = stack.queues["action"].receive()
    stack.invoke("action", {"Records": records})
    version = stack.deltafile(did).storage.version

    stack.invoke("action", {"Records": records * 2})

    assert (stack.deltafile(did).storage.version, len(listener.delivered)) == (version, 1)


def test_the_loser_of_a_race_applies_its_change_to_the_winners_version(stack):
    did = stack.ingest("in")
    mine, theirs = stack.deltafile(did), stack.deltafile(did)

    update(wiring(), theirs, bump)
    update(wiring(), mine, bump)

    assert stack.deltafile(did).requeue_count == 2


def test_a_write_whose_reply_was_lost_is_not_applied_twice_even_after_another(stack):
    did = stack.ingest("in")

    def land_then_retry(proceed):
        proceed()
        update(wiring(), stack.deltafile(did), bump)
        return proceed()

    once(stack, "PutItem", land_then_retry)
    stack.graphql(
        'mutation($did: UUID!) { userNote(dids: [$did], message: "hi") { success } }', did=did
    )

    file = stack.deltafile(did)
    assert (len(file.messages), file.requeue_count) == (1, 1)


def test_a_redelivery_sends_the_work_that_a_dead_worker_left_unsent(stack, listener):
    sink(stack, "copy", "clean", listener.url)
    stack.ingest("in")
    once(stack, "SendMessageBatch", lambda _: 1 / 0)
    stack.settle(allow_failures=True)
    assert listener.delivered == []

    stack.run_for(15)

    assert len(listener.delivered) == 2


def test_entries_that_sqs_refuses_under_http_200_are_sent_again(stack, listener):
    once(stack, "SendMessageBatch", lambda _: {"Failed": [{"Id": "0"}]})

    stack.ingest("in")
    stack.settle()

    assert len(listener.delivered) == 1


def test_an_action_that_kills_its_worker_ends_as_a_resumable_error(stack, listener, monkeypatch):
    run_action = Wiring.run_action

    def kill(self, action, invocation):
        if invocation.name == "poison" and invocation.flow_name == "out":
            raise MemoryError
        return run_action(self, action, invocation)

    monkeypatch.setattr(Wiring, "run_action", kill)
    poison, fine = stack.ingest("in", name="poison"), stack.ingest("in")
    for _ in range(8):
        stack.settle(allow_failures=True)
        stack.clock.advance(700)

    assert stack.deltafile(fine).stage == "COMPLETE"
    assert stack.deltafile(poison).flows[-1].error_cause == "Action did not finish"
    monkeypatch.undo()
    stack.graphql("mutation($did: UUID!) { resume(dids: [$did]) { success } }", did=poison)
    stack.settle()
    assert len(listener.delivered) == 2


@pytest.mark.parametrize(("refusals", "stage"), [(5, "COMPLETE"), (99, "ERROR")])
def test_a_throttled_action_is_put_off_but_not_for_ever(stack, monkeypatch, refusals, stage):
    run_action, tries = Wiring.run_action, iter(range(99))

    def throttled(self, action, invocation):
        if next(tries) < refusals:
            raise TryLater("throttled")
        return run_action(self, action, invocation)

    monkeypatch.setattr(Wiring, "run_action", throttled)
    did = stack.ingest("in")
    for _ in range(22):
        stack.settle()
        stack.clock.advance(300)

    assert stack.deltafile(did).stage == stage


def test_egress_carries_the_same_idempotency_key_on_every_attempt(stack, listener):
    listener.status = 500
    did = stack.ingest("in")
    stack.ingest("in")
    stack.settle()

    stack.graphql("mutation($did: UUID!) { resume(dids: [$did]) { success } }", did=did)
    stack.settle()

    keys = [request.headers["Idempotency-Key"] for request in listener.requests]
    assert (len(keys), len(set(keys))) == (3, 2)


def test_a_slow_action_hands_the_rest_of_its_batch_back(stack, listener):
    delay = action("delay.Delay", minDelayMS=60_000, maxDelayMS=60_000)
    transform(stack, "tidy", "raw", "clean", delay)
    for _ in range(3):
        stack.ingest("in")
    start = stack.clock.now()

    stack.deliver("action")

    assert (stack.clock.now() - start).total_seconds() == 60
    stack.settle()
    assert len(listener.delivered) == 3


def test_a_record_that_is_being_deleted_reads_as_gone(stack):
    did = stack.ingest("in")

    update(wiring(), stack.deltafile(did), lambda file: setattr(file, "deleting", True))

    query = "query($did: UUID!) { deltaFile(did: $did) { did } }"
    assert stack.graphql_error(query, did=did) == f"DeltaFile {did} not found."


def test_a_large_record_spills_and_keeps_one_body(stack):
    did = stack.ingest("in")
    noise = os.urandom(600_000).hex()

    def grow(file):
        file.flows[0].actions[0].error_context = noise

    stale = update(wiring(), stack.deltafile(did), grow).file
    stack.settle()
    update(wiring(), stale, bump)

    file = stack.deltafile(did)
    assert (file.stage, file.requeue_count) == ("COMPLETE", 1)
    assert file.flows[0].actions[0].error_context == noise
    spills = client("s3").list_objects_v2(
        Bucket=stack.template.ref("SpillBucket"), Prefix="deltafiles/"
    )
    assert [each["Key"] for each in spills["Contents"]] == [file.storage.spill]

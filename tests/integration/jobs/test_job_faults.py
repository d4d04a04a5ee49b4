"""Whatever call fails and wherever a worker dies, a job ends and changes each file once."""

from itertools import count

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError

from domain.services.jobs import control
from domain.services.jobs.job import Job
from domain.services.jobs.progress import change_job
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from infra.aws import client
from tests.integration.jobs.outage import MENDED, tally

THROTTLED = ClientError({"Error": {"Code": "ThrottlingException"}}, "PutItem")


class Died(BaseException):
    """The function is gone: nothing catches this."""


def failing(stack, when, error=THROTTLED):
    def interceptor(call, proceed):
        if call.function == "bulk" and when(call):
            raise error
        return proceed()

    stack.interceptors.append(interceptor)
    stack.allow_failures = True


def writes(did):
    return lambda call: call.operation == "PutItem" and call.params["Item"].get("did") == {"S": did}


def work(stack):
    for _ in range(2):  # a paced job's second chunk comes a second later
        all(stack.deliver("bulk") for _ in count())
        stack.clock.advance(1)


def die_at(stack, when):
    """Deliver from the bulk queue until a worker dies, just before such a call."""
    failing(stack, when, Died())
    with pytest.raises(Died):
        all(stack.deliver("bulk") for _ in count())
    stack.interceptors.clear()


def after_redeliveries(stack, outage, job, rounds=8, seconds=361):
    for _ in range(rounds):
        stack.settle()
        if (job := outage.get(job))["finished"]:
            break
        stack.clock.advance(seconds)
    return job


@pytest.mark.parametrize("rate", [None, 1])
@pytest.mark.usefixtures("no_index")
def test_a_job_survives_its_workers_death_after_every_write(stack, outage, rate):
    """A death at any other moment leaves what one of these does, or nothing."""
    dids = outage.errors(2)
    stack.allow_failures = True
    for fatal in count():
        calls = count()

        def die(call, proceed, fatal=fatal, calls=calls):
            reply = proceed()
            is_read = "Get" in call.operation or call.operation == "Query"
            if call.function == "bulk" and not is_read and next(calls) == fatal:
                raise Died
            return reply

        stack.interceptors[:] = [die]
        job = outage.start("NOTE", {"dids": dids}, message=f"{fatal}", ratePerSecond=rate)
        try:
            work(stack)
        except Died:
            stack.clock.advance(361)
            work(stack)
        else:
            break
        assert tally(outage.get(job)) == ("COMPLETE", 2, 2, 0), fatal

    assert fatal > 6
    for did in dids:
        notes = [each.message for each in stack.deltafile(did).messages]
        assert notes == [f"{number}" for number in range(fatal + 1)]


def test_every_message_may_come_twice_and_a_new_error_is_not_resumed_again(stack, outage):
    dids = outage.errors(3)
    job, seen = outage.start("RESUME"), []

    while records := stack.queues["bulk"].receive():
        stack.queues["bulk"].deliver(records)
        stack.deliver("action")
        seen += records
        stack.invoke("bulk", {"Records": seen})

    assert tally(outage.get(job)) == ("COMPLETE", 3, 3, 0)
    assert [stack.deltafile(did).flows[1].actions[-1].attempt for did in dids] == [2, 2, 2]


@pytest.mark.usefixtures("no_index")
def test_a_repeated_chunk_does_not_resume_a_file_that_has_erred_again(stack, outage):
    [did] = outage.errors(1)
    job = outage.start("RESUME", {"dids": [did]})
    die_at(stack, lambda call: call.operation == "PutItem" and "done" in call.params["Item"])

    job = after_redeliveries(stack, outage, job)

    assert tally(job) == ("COMPLETE", 1, 1, 0)
    assert [each.state for each in stack.deltafile(did).flows[1].actions] == ["RETRIED", "ERROR"]


@pytest.mark.parametrize(
    ("operation", "edits"),
    [("RESUME", {"resumeMetadata": MENDED}), ("REPLAY", {"removeSourceMetadata": ["fail"]})],
)
def test_a_repeat_sends_what_a_dead_worker_left_unsent(stack, outage, listener, operation, edits):
    dids = outage.errors(2)
    job = outage.start(operation, **edits)
    actions = stack.template.ref("ActionsQueue")
    die_at(stack, lambda call: call.params.get("QueueUrl") == actions)

    job = after_redeliveries(stack, outage, job)

    assert sorted(listener.delivered) == [b"0", b"1"]
    assert [(each["success"], each["replayDid"]) for each in outage.outcomes(job)] == [
        (True, stack.deltafile(did).replay_did) for did in dids
    ]


def test_a_job_cancelled_after_its_worker_died_still_reports_what_was_changed(stack, outage):
    first, second = outage.errors(2)
    job = outage.start("PIN")
    die_at(stack, writes(second))

    assert outage.cancel(job)["finished"] is None
    job = after_redeliveries(stack, outage, job)

    assert tally(job) == ("CANCELLED", 2, 1, 0)
    assert [stack.deltafile(did).pinned for did in (first, second)] == [True, False]


@pytest.mark.usefixtures("no_index")
def test_a_paced_job_goes_on_past_a_dead_worker_and_a_cancel_beats_one_that_waits(stack, outage):
    first, *others = outage.errors(3)
    job = outage.start("PIN", {"dids": [first, *others]}, ratePerSecond=1)
    die_at(stack, writes(first))
    stack.clock.advance(1)
    stack.deliver("bulk")
    assert tally(outage.get(job)) == ("RUNNING", 3, 1, 0)

    def cancel_after_the_first_read(call, proceed):
        stack.interceptors.clear()
        reply = proceed()
        change_job(bulk(wiring()), job["id"], Job.cancel)
        return reply

    stack.clock.advance(1)
    stack.interceptors.append(cancel_after_the_first_read)

    assert tally(after_redeliveries(stack, outage, job)) == ("CANCELLED", 3, 1, 0)
    assert not stack.deltafile(others[1]).pinned


@pytest.mark.usefixtures("no_index")
def test_a_second_worker_leaves_a_chunk_that_the_first_has_in_hand(stack, outage):
    first, second = outage.errors(2)
    outage.start("RESUME", {"dids": [first, second]})
    stack.deliver("bulk")
    records = stack.queues["bulk"].receive()

    def rival(call, proceed):
        if writes(second)(call):
            stack.interceptors.clear()
            stack.invoke("bulk", {"Records": records})
        return proceed()

    stack.interceptors.append(rival)
    stack.queues["bulk"].deliver(records)

    assert stack.queued("ActionsQueue") == 2


def test_a_file_that_is_throttled_on_every_try_fails_alone_and_can_be_retried(stack, outage):
    first, _ = outage.errors(2)
    failing(stack, writes(first))

    job = outage.finish(outage.start("ACKNOWLEDGE"))

    assert tally(job) == ("COMPLETE", 2, 1, 1)
    assert "ThrottlingException" in outage.outcomes(job, success=False)[0]["error"]
    stack.interceptors.clear()
    assert tally(outage.finish(outage.retry(job))) == ("COMPLETE", 1, 1, 0)


def test_a_record_that_cannot_be_read_fails_alone(stack, outage):
    broken, _ = outage.errors(2)
    client("dynamodb").update_item(
        TableName=stack.template.ref("DeltaFilesTable"),
        Key={"did": {"S": broken}},
        UpdateExpression="SET body = :body",
        ExpressionAttributeValues={":body": {"B": b"not a record"}},
    )
    stack.streams["index"].receive()

    found, job = outage.preview("ACKNOWLEDGE"), outage.finish(outage.start("ACKNOWLEDGE"))

    assert (found["eligible"], found["refusals"][0]["sampleDids"]) == (1, [broken])
    assert tally(job) == ("COMPLETE", 2, 1, 1)
    assert "internal error" in outage.outcomes(job)[0]["error"]


def test_a_file_that_breaks_the_operation_fails_alone_in_a_preview_and_a_batch(
    stack, outage, monkeypatch
):
    odd, plain = outage.errors(2)
    monkeypatch.setattr(
        "domain.rules.operations.acknowledge", lambda file, *_: {plain: None}[file.did]
    )

    [refusal] = outage.preview("ACKNOWLEDGE")["refusals"]
    results = outage.mutate("acknowledgeMatching(filter: {}, limit: 5)", "did success")

    assert (refusal["sampleDids"], "internal error" in refusal["reason"]) == ([odd], True)
    assert results == [{"did": plain, "success": True}, {"did": odd, "success": False}]


@pytest.mark.usefixtures("no_index")
def test_a_chunk_that_kills_every_worker_ends_as_failures(stack, outage):
    [did] = outage.errors(1)
    job = outage.start("PIN", {"dids": [did]})
    for _ in range(4):
        die_at(stack, writes(did))
        stack.clock.advance(361)

    assert tally(outage.finish(job)) == ("COMPLETE", 1, 0, 1)
    assert "died on each try" in outage.outcomes(job)[0]["error"]
    assert stack.queued("BulkDeadLetterQueue") == 0


def test_a_job_whose_selection_keeps_failing_is_failed(stack, outage):
    index = stack.template.ref("IndexTable")
    failing(stack, lambda call: call.params.get("TableName") == index)

    job = outage.finish(outage.start("PIN"))

    assert (job["state"], "Selection failed" in job["error"]) == ("FAILED", True)


def test_a_job_whose_index_never_catches_up_does_what_it_can_and_is_failed(stack, outage):
    outage.errors(1)
    stack.runs_while_waiting = []
    job = outage.start("PIN")

    for _ in range(2):
        all(stack.deliver("bulk") for _ in count())
        stack.clock.advance(3601)

    job = outage.get(job)
    assert (tally(job), "did not catch up" in job["error"]) == (("FAILED", 1, 1, 0), True)


def test_the_tick_restarts_a_job_whose_message_was_lost(stack, outage):
    outage.errors(1)

    def unreachable(call, proceed):
        if call.service == "sqs":
            raise EndpointConnectionError(endpoint_url=stack.endpoint_url)
        return proceed()

    stack.interceptors.append(unreachable)
    job = outage.start("PIN")
    stack.interceptors.clear()

    stack.clock.advance(60)
    stack.run_for(20)

    assert tally(outage.finish(job)) == ("COMPLETE", 1, 1, 0)


def test_a_job_that_no_worker_moves_is_failed_and_no_longer_watched(stack, outage):
    job = outage.start("PIN")

    for _ in range(6):
        assert outage.get(job)["state"] == "RUNNING"
        stack.clock.advance(2000)
        control.watch(bulk(wiring()))

    job = outage.get(job)
    assert (job["state"], "No worker moved it" in job["error"]) == ("FAILED", True)
    assert stack.queued("BulkQueue") == 7  # the first, five repeats, and a look for its event
    assert bulk(wiring()).jobs.unfinished() == []

"""Data waits at a flow that cannot run, and moves by itself when it can."""

import pytest

from tests.support.flows import action, set_state, sink, source, transform
from tests.support.stack import Stack


def modify(name):
    return action("metadata.ModifyMetadata", name)


@pytest.fixture
def pipeline(stack, listener):
    source(stack, "in", "raw")
    transform(stack, "tidy", "raw", "clean", modify("One"), modify("Two"))
    sink(stack, "out", "clean", listener.url)


def states(stack, did):
    return [flow.state for flow in stack.deltafile(did).flows]


def limit_sink(stack, amount, seconds, unit="FILES"):
    stack.graphql(f"""mutation {{ setDataSinkRateLimit(name: "out",
      rateLimit: {{unit: {unit}, maxAmount: {amount}, durationSeconds: {seconds}}}) }}""")


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize(
    ("flow_type", "name"), [("REST_DATA_SOURCE", "in"), ("TRANSFORM", "tidy"), ("DATA_SINK", "out")]
)
def test_a_paused_flow_queues_and_releases_within_a_tick(stack, listener, flow_type, name):
    set_state(stack, flow_type, name, "PAUSED")
    did = stack.ingest("in")
    stack.run_for(10)

    query = "query($did: UUID!) { deltaFile(did: $did) { paused stage flows { pausedReason } } }"
    file = stack.graphql(query, did=did)["deltaFile"]
    assert (file["paused"], file["stage"], listener.requests) == (True, "IN_FLIGHT", [])
    assert file["flows"][-1]["pausedReason"].endswith(f"named {name} is paused")

    set_state(stack, flow_type, name, "RUNNING")
    stack.run_for(5)
    assert (stack.deltafile(did).stage, listener.delivered) == ("COMPLETE", [b"hello"])


@pytest.mark.usefixtures("pipeline")
def test_a_pause_holds_the_backlog_and_it_continues_at_that_action(stack, listener):
    did = stack.ingest("in")
    set_state(stack, "TRANSFORM", "tidy", "PAUSED")
    stack.settle()
    assert [a.state for a in stack.deltafile(did).flows[1].actions] == ["PAUSED"]

    set_state(stack, "TRANSFORM", "tidy", "RUNNING")
    stack.run_for(5)

    actions = stack.deltafile(did).flows[1].actions
    assert [(a.name, a.attempt) for a in actions] == [("One", 1), ("Two", 1)]
    assert len(listener.delivered) == 1


def test_a_pause_during_one_action_holds_the_next(stack, monkeypatch):
    source(stack, "in", "raw")
    delay = action("delay.Delay", minDelayMS=1, maxDelayMS=1)
    transform(stack, "tidy", "raw", "clean", delay, modify("Two"))
    did = stack.ingest("in")
    monkeypatch.setattr(
        stack.clock, "sleep", lambda _: set_state(stack, "TRANSFORM", "tidy", "PAUSED")
    )

    stack.settle()

    flow = stack.deltafile(did).flows[1]
    assert (flow.state, [a.state for a in flow.actions]) == ("PAUSED", ["COMPLETE"])


@pytest.mark.usefixtures("pipeline")
def test_queued_data_stays_queued_at_a_stopped_flow(stack, listener):
    set_state(stack, "DATA_SINK", "out", "PAUSED")
    did = stack.ingest("in")
    stack.settle()
    set_state(stack, "DATA_SINK", "out", "STOPPED")
    stack.run_for(15)
    assert (states(stack, did)[-1], listener.requests) == ("PAUSED", [])

    set_state(stack, "DATA_SINK", "out", "RUNNING")
    stack.run_for(5)
    assert len(listener.delivered) == 1


def test_each_paused_branch_is_released_on_its_own(stack, listener):
    source(stack, "in", "raw")
    for name in ("a", "b"):
        sink(stack, name, "raw", f"{listener.url}/{name}", state="PAUSED")
    did = stack.ingest("in")

    set_state(stack, "DATA_SINK", "b", "RUNNING")
    stack.run_for(5)

    assert states(stack, did) == ["COMPLETE", "PAUSED", "COMPLETE"]
    assert [request.path for request in listener.requests] == ["/b"]


def test_a_file_paused_at_more_flows_than_it_can_be_listed_at_is_still_released(stack):
    source(stack, "in", "raw")
    for number in range(32):
        sink(stack, f"s{number:02}", "raw", action("egress.FilterEgress"), state="PAUSED")
    did = stack.ingest("in")
    stack.run_for(5)

    set_state(stack, "DATA_SINK", "s31", "RUNNING")
    stack.run_for(65)

    assert states(stack, did)[-2:] == ["PAUSED", "FILTERED"]


@pytest.mark.usefixtures("pipeline")
def test_data_at_a_removed_flow_becomes_an_error_that_can_be_resumed(stack, listener):
    set_state(stack, "DATA_SINK", "out", "PAUSED")
    did = stack.ingest("in")
    stack.settle()

    stack.graphql('mutation { removeDataSinkPlan(name: "out") }')
    stack.run_for(5)
    assert stack.deltafile(did).flows[-1].error_cause == "The data sink is no longer installed"

    sink(stack, "out", "clean", listener.url)
    stack.graphql("mutation($did: UUID!) { resume(dids: [$did]) { success } }", did=did)
    stack.settle()
    assert listener.delivered == [b"hello"]


def test_a_backlog_drains_oldest_first_at_a_paced_rate(listener):
    with Stack(ReleasePerTick=10) as stack:
        source(stack, "in", "raw")
        sink(stack, "out", "raw", listener.url, state="PAUSED")
        bodies = [b"%d" % number for number in range(25)]
        for body in bodies:
            stack.ingest("in", body)
            stack.clock.advance(1)
        set_state(stack, "DATA_SINK", "out", "RUNNING")

        stack.run_for(5)
        assert sorted(listener.delivered) == sorted(bodies[:10])
        stack.run_for(10)
        assert sorted(listener.delivered) == sorted(bodies)


@pytest.mark.usefixtures("pipeline")
def test_ticks_that_outrun_the_workers_release_each_file_once(stack):
    set_state(stack, "REST_DATA_SOURCE", "in", "PAUSED")
    for _ in range(12):
        stack.ingest("in")
    stack.tick()
    set_state(stack, "REST_DATA_SOURCE", "in", "RUNNING")

    for _ in range(6):
        stack.tick()
        stack.tick()
        stack.clock.advance(5)

    assert stack.queued() == 12


@pytest.mark.usefixtures("pipeline")
def test_a_release_whose_message_is_lost_is_made_again(stack, listener):
    set_state(stack, "REST_DATA_SOURCE", "in", "PAUSED")
    stack.ingest("in")
    set_state(stack, "REST_DATA_SOURCE", "in", "RUNNING")
    stack.interceptors.append(
        lambda call, proceed: {} if call.operation == "SendMessageBatch" else proceed()
    )
    stack.tick()
    stack.interceptors.clear()

    stack.run_for(10)

    assert len(listener.delivered) == 1


@pytest.mark.usefixtures("pipeline")
def test_files_held_at_a_paused_flow_add_nothing_to_a_tick(stack):
    def rows_and_calls():
        stack.calls.clear()
        stack.tick()
        return sum(call.reply.get("Count", 0) for call in stack.calls), len(stack.calls)

    set_state(stack, "REST_DATA_SOURCE", "in", "PAUSED")
    stack.ingest("in")
    stack.tick()
    with_one = rows_and_calls()
    for _ in range(20):
        stack.ingest("in")

    assert rows_and_calls() == with_one


def test_requeues_back_off_and_wait_while_the_queue_is_deep(listener):
    with Stack(ReleasePerTick=10) as stack:
        source(stack, "in", "raw")
        sink(stack, "out", "raw", listener.url)
        for _ in range(10):
            stack.ingest("in")

        stack.clock.advance(3600)
        stack.tick()
        assert stack.queued() == 10
        stack.run_for(5)
        assert len(listener.delivered) == 10


@pytest.mark.usefixtures("pipeline")
def test_a_sinks_rate_limit_holds_work_cold_and_paces_it(stack, listener):
    limit_sink(stack, 2, 10)
    dids = [stack.ingest("in") for _ in range(5)]
    stack.settle()

    waiting = [stack.deltafile(did).flows[-1].actions[-1].state for did in dids]
    assert sorted(waiting) == ["COLD_QUEUED"] * 3 + ["COMPLETE"] * 2
    for delivered in (3, 4, 5):
        stack.run_for(5)
        assert len(listener.delivered) == delivered


@pytest.mark.usefixtures("pipeline")
def test_a_short_rate_window_is_used_in_full_between_ticks(stack, listener):
    limit_sink(stack, 2, 1)
    for _ in range(14):
        stack.ingest("in")
    stack.settle()
    stack.run_for(5)

    for delivered in (4, 6, 8, 10, 12):
        assert len(listener.delivered) == delivered
        stack.clock.advance(1)
        stack.settle()


@pytest.mark.usefixtures("pipeline")
def test_removing_a_rate_limit_releases_what_it_held(stack, listener):
    limit_sink(stack, 1, 3600, unit="BYTES")
    for _ in range(3):
        stack.ingest("in")
    stack.run_for(5)
    assert len(listener.delivered) == 1

    stack.graphql('mutation { removeDataSinkRateLimit(name: "out") }')
    stack.run_for(5)

    assert len(listener.delivered) == 3


@pytest.mark.usefixtures("pipeline")
def test_expected_annotations_keep_a_sink_pending_until_given_or_no_longer_expected(stack):
    def expect(keys):
        mutation = """mutation($keys: [String]) {
          setDataSinkExpectedAnnotations(flowName: "out", expectedAnnotations: $keys) }"""
        stack.graphql(mutation, keys=keys)

    def pending():
        stack.run_for(5)
        return stack.graphql("query($did: UUID!) { p: pendingAnnotations(did: $did) }", did=did)[
            "p"
        ]

    expect(["read", "signed"])
    did = stack.ingest("in")
    assert pending() == ["read", "signed"]
    assert (states(stack, did)[-1], stack.deltafile(did).terminal) == ("PENDING_ANNOTATIONS", False)

    stack.request("POST", f"/api/v2/deltafile/annotate/{did}?read=yes")
    assert pending() == ["signed"]
    expect(["read", "filed"])
    assert pending() == ["filed"]
    expect(["read"])
    assert pending() == []
    assert (states(stack, did)[-1], stack.deltafile(did).terminal) == ("COMPLETE", True)


def test_a_source_with_too_many_errors_refuses_until_they_are_acknowledged(stack):
    source(stack, "in", "nobody")
    stack.graphql('mutation { setRestDataSourceMaxErrors(name: "in", maxErrors: 1) }')
    dids = [stack.ingest("in") for _ in range(2)]
    stack.run_for(10)
    headers = {"DataSource": "in", "Filename": "a", "Content-Type": "text/plain"}

    reply = stack.request("POST", "/api/v2/deltafile/ingress", headers=headers)

    text = "Maximum errors exceeded for dataSource in: 1 error allowed, 2 errors found"
    assert (reply.status, reply.text) == (429, text)
    stack.graphql("mutation($dids: [UUID!]!) { acknowledge(dids: $dids) { did } }", dids=dids)
    stack.run_for(10)
    assert stack.ingest("in")

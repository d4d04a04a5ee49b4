import pytest

from tests.support import flows
from tests.support.plugins import FakePlugin, install
from tests.support.policies import load_resume_policies


@pytest.fixture(autouse=True)
def _flows(stack, listener):
    flows.source(stack, "in", "raw")
    flows.sink(stack, "out", "raw", listener.url)
    assert flows.set_breaker(stack, "out", 3, probe_seconds=10)


def send(stack, count=1, body=None):
    dids = [stack.ingest("in", body or f"{number}") for number in range(count)]
    stack.settle()
    return dids


def shown(stack):
    fields = "circuitBreaker { open cause } flowStatus { state }"
    return stack.graphql(f'{{ it: getDataSink(flowName: "out") {{ {fields} }} }}')["it"]


def stages(stack, dids):
    return {stack.deltafile(did).stage for did in dids}


def test_an_outage_opens_it_probes_take_turns_and_the_backlog_is_released_ever_faster(
    stack, listener
):
    listener.status = 503
    dids = send(stack, 24)
    assert len(listener.requests) == 3
    stack.run_for(30)

    assert len(listener.requests) - 3 == len({each.body for each in listener.requests[3:]}) == 3
    assert shown(stack) == {
        "circuitBreaker": {"open": True, "cause": "Unsuccessful HTTP POST: 503"},
        "flowStatus": {"state": "RUNNING"},
    }
    assert all(stack.deltafile(did).paused for did in dids)
    assert (
        "breaker of the data sink named out is open"
        in stack.deltafile(dids[9]).flows[1].paused_reason
    )

    listener.status, delivered = 200, []
    for _ in range(7):
        stack.run_for(5)
        delivered.append(len(listener.delivered))
    assert delivered[:2] == [0, 1]
    assert delivered[2] < 6 < delivered[4]
    assert (len(listener.delivered), stages(stack, dids)) == (24, {"COMPLETE"})
    assert all(len(stack.deltafile(did).flows[1].actions) == 1 for did in dids)
    assert not shown(stack)["circuitBreaker"]["open"]


@pytest.mark.parametrize(
    ("status", "stage"), [(400, "ERROR"), (408, "IN_FLIGHT"), (429, "IN_FLIGHT")]
)
def test_only_a_passing_fault_waits(stack, listener, status, stage):
    listener.status = status
    assert stages(stack, send(stack, 4)) == {stage}
    assert shown(stack)["circuitBreaker"]["open"] == (stage != "ERROR")


@pytest.mark.parametrize("alone_for", [0, 20])
def test_a_file_that_fails_while_others_succeed_errs_and_holds_nothing_open(
    stack, listener, alone_for
):
    listener.status_of = {b"poison": 500}
    [poison] = send(stack, body="poison")
    stack.run_for(alone_for)
    assert shown(stack)["circuitBreaker"]["open"] == bool(alone_for)
    good = send(stack)
    stack.run_for(80)

    assert stack.deltafile(poison).flows[1].error_cause == "Unsuccessful HTTP POST: 500"
    assert (stages(stack, good), shown(stack)["circuitBreaker"]["open"]) == ({"COMPLETE"}, False)


@pytest.mark.parametrize("undo", ["start", "remove"])
def test_starting_the_sink_or_removing_the_breaker_releases_its_files(stack, listener, undo):
    flows.set_breaker(stack, "out", 1, probe_seconds=3600)
    listener.status = 503
    dids = send(stack, 2)
    listener.status = 200

    if undo == "start":
        assert not flows.set_state(stack, "DATA_SINK", "out", "RUNNING")
    else:
        assert flows.set_breaker(stack, "out", None)
    stack.run_for(5)

    assert stages(stack, dids) == {"COMPLETE"}


def test_no_probe_passes_an_operators_pause(stack, listener):
    listener.status = 503
    send(stack, 3)
    flows.set_state(stack, "DATA_SINK", "out", "PAUSED")
    stack.run_for(30)
    assert len(listener.requests) == 3


def test_a_healthy_sink_pays_no_write(stack):
    def writes():
        stack.calls.clear()
        send(stack)
        calls = [call.operation for call in stack.calls if call.function == "action"]
        return [name for name in calls if name.startswith(("Put", "Update", "Transact"))]

    with_one = writes()
    flows.set_breaker(stack, "out", None)
    assert with_one == writes() == ["PutItem"]


@pytest.mark.parametrize("failures", [None, 1, 3])
@pytest.mark.parametrize(("asked", "wait"), [("30", 30), ("86400", 3600)])
def test_retry_after_is_obeyed_up_to_an_hour(stack, listener, failures, asked, wait):
    flows.set_breaker(stack, "out", failures, probe_seconds=1)
    load_resume_policies(
        stack, {"name": "p", "dataSource": "in", "maxAttempts": 2, "backOff": {"delay": 1}}
    )
    listener.status, listener.headers = 429, {"Retry-After": asked}
    send(stack)
    listener.status = 200

    for _ in range(5):
        stack.clock.advance((wait - 10) / 5 - 1)
        stack.tick()
        stack.settle()
    stack.run_for(10)
    assert len(listener.requests) == 1
    stack.run_for(15)
    assert len(listener.delivered) == 1


def test_bad_settings_are_refused(stack):
    with pytest.raises(AssertionError, match="failures must be from 1"):
        flows.set_breaker(stack, "out", -1)


def test_a_sink_that_comes_up_and_falls_again_makes_no_errors(stack, listener):
    listener.status = 503
    dids = send(stack, 6)
    stack.run_for(60)
    listener.status = 200
    while not listener.delivered:
        stack.run_for(5)
    listener.status = 503
    stack.run_for(90)

    assert shown(stack)["circuitBreaker"]["open"]
    assert stages(stack, dids) == {"COMPLETE", "IN_FLIGHT"}


def test_a_probe_obeys_the_retry_after_of_a_fault_before_the_breaker_opened(stack, listener):
    flows.set_breaker(stack, "out", 2)
    listener.status, listener.headers = 429, {"Retry-After": "60"}
    send(stack)
    listener.status, listener.headers = 503, {}
    send(stack)
    listener.status = 200

    stack.run_for(55)
    assert len(listener.requests) == 2
    stack.run_for(25)
    assert len(listener.delivered) == 2


def test_a_plugins_sink_cannot_have_one(stack):
    FakePlugin(stack, actions=[{"name": "x.y.Send", "type": "EGRESS"}])
    install(stack)
    flows.sink(stack, "other", "raw", flows.action("x.y.Send"))
    with pytest.raises(AssertionError, match="a breaker would never open"):
        flows.set_breaker(stack, "other", 3)

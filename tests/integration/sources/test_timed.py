"""Timed data sources, with a plugin's action. The built-in ones have tests of their own."""

from datetime import timedelta
from uuid import uuid4

import pytest

from domain.errors import TryLater
from domain.rules import timed_runs
from functions.wiring.core import wiring
from infra.aws import client
from tests.support import flows
from tests.support.plugins import FakePlugin, install

TYPE = "TIMED_DATA_SOURCE"
FIELDS = """cronSchedule lastRun nextRun memo currentDid executeImmediate
  ingressStatus ingressStatusMessage lastResult { files dids }"""


class Poller:
    """A plugin's action that makes one file a run, and counts its runs in the memo."""

    def __init__(self, stack):
        self.plugin = FakePlugin(stack, actions=[{"name": "x.y.Poll", "type": "TIMED_INGRESS"}])
        self.plugin.run, self.memos, self.dids = self.poll, [], []
        self.result, self.item, self.meanwhile = {}, {}, lambda: None
        assert install(stack)["success"]

    def poll(self, event):
        context = event["actionContext"]
        self.memos.append(context.get("memo"))
        self.dids.append(str(uuid4()))
        self.meanwhile()
        [saved] = wiring().content.write(context["did"], [b"rates"])
        segment = {"uuid": saved.uuid, "did": saved.did, "offset": 0, "size": saved.size}
        item = {
            "did": self.dids[-1],
            "deltaFileName": "rates.txt",
            "metadata": {"run": len(self.dids)},
            "annotations": {"kind": "item's"},
            "content": [{"name": "rates.txt", "mediaType": "text/plain", "segments": [segment]}],
        }
        ingress = {"memo": str(len(self.dids)), "ingressItems": [item | self.item]} | self.result
        result = {"did": context["did"], "type": "INGRESS", "ingress": ingress}
        return {"result": result, "written": [saved.uuid]}


@pytest.fixture
def poller(stack, listener):
    stack.clock.advance(70 - stack.clock.now().second)
    made = Poller(stack)
    flows.sink(stack, "out", "rates", listener.url)
    save(stack)
    return made


def save(stack, cron="0 * * * * *", **more):
    config = {"annotations": {"kind": "plan's", "team": "fx"}}
    flows.timed(
        stack, "rates", "rates", flows.action("x.y.Poll"), cron, annotationConfig=config, **more
    )


def shown(stack):
    return stack.graphql(f'{{ it: getTimedDataSource(name: "rates") {{ {FIELDS} }} }}')["it"]


def mutate(stack, name, arguments=""):
    return stack.graphql(f'mutation {{ it: {name}(name: "rates" {arguments}) }}')["it"]


def test_each_scheduled_run_gets_the_last_memo_and_makes_the_plugins_files(stack, poller, listener):
    stack.run_for(45)
    assert (poller.memos, shown(stack)["lastRun"]) == ([], None)
    stack.run_for(70)

    assert poller.memos == [None, "1"]
    assert [request.body for request in listener.requests] == [b"rates", b"rates"]
    file, source = stack.deltafile(poller.dids[1]), shown(stack)
    assert (file.flows[0].type, file.flows[0].actions[0].name) == (TYPE, "Poll")
    assert (file.annotations, file.total_bytes) == ({"kind": "item's", "team": "fx"}, 5)
    assert (source["memo"], source["ingressStatus"], source["currentDid"]) == ("2", "HEALTHY", None)
    assert source["lastResult"] == {"files": 1, "dids": [file.did]}
    assert source["nextRun"].endswith(":00.000Z")
    assert client("s3").list_objects_v2(Bucket=wiring().settings.content_bucket)["KeyCount"] == 2


@pytest.mark.parametrize("state", ["PAUSED", "STOPPED"])
def test_times_missed_while_it_was_not_running_come_to_one_run(stack, poller, state):
    stack.tick()
    flows.set_state(stack, TYPE, "rates", state)
    stack.clock.advance(600)
    stack.run_for(5)
    assert poller.memos == []

    flows.set_state(stack, TYPE, "rates", "RUNNING")
    stack.run_for(20)
    assert len(poller.memos) == 1


def test_a_stop_drops_a_queued_run_and_holds_the_files_of_one_under_way(stack, poller, listener):
    assert mutate(stack, "taskTimedDataSource")
    flows.set_state(stack, TYPE, "rates", "STOPPED")
    stack.settle()
    assert (poller.memos, shown(stack)["currentDid"]) == ([], None)

    flows.set_state(stack, TYPE, "rates", "RUNNING")
    poller.meanwhile = lambda: wiring().configuration.change(
        lambda c: setattr(c.flow(TYPE, "rates"), "state", "STOPPED")
    )
    assert mutate(stack, "taskTimedDataSource")
    stack.settle()
    assert (stack.deltafile(poller.dids[0]).paused, listener.requests) == (True, [])

    flows.set_state(stack, TYPE, "rates", "RUNNING")
    stack.run_for(5)
    assert len(listener.requests) == 1


def test_runs_do_not_overlap(stack, poller):
    assert mutate(stack, "taskTimedDataSource")
    assert not mutate(stack, "taskTimedDataSource")
    stack.clock.advance(timedelta(minutes=3))
    stack.tick()  # takes the message for lost, and sends it again
    assert stack.queued() == 2

    stack.settle()
    assert len(poller.memos) == 1


def test_a_run_that_keeps_being_killed_is_unhealthy_and_the_schedule_goes_on(stack, poller):
    def kill(call, proceed):
        if call.operation == "Invoke":
            raise MemoryError
        return proceed()

    stack.interceptors.append(kill)
    mutate(stack, "taskTimedDataSource")
    for _ in range(4):
        stack.settle(allow_failures=True)
        stack.clock.advance(timedelta(minutes=12))
        source = shown(stack)
        stack.tick()
    assert source["ingressStatus"] == "UNHEALTHY"
    assert "died or ran out of time 3 times" in source["ingressStatusMessage"]

    stack.interceptors.clear()
    stack.settle()
    assert (len(poller.memos), shown(stack)["ingressStatus"]) == (1, "HEALTHY")


def test_execute_immediate_is_bounded(stack, poller, monkeypatch):
    monkeypatch.setattr(timed_runs, "MOST_IMMEDIATE", 3)
    poller.result = {"executeImmediate": True}
    mutate(stack, "taskTimedDataSource")
    stack.run_for(40)
    assert (len(poller.memos), shown(stack)["executeImmediate"]) == (4, False)


@pytest.mark.parametrize(
    ("result", "item", "status", "words", "files"),
    [
        ({"status": "DEGRADED", "statusMessage": "slow"}, {}, "DEGRADED", "slow", 1),
        ({}, {"did": "../x"}, "UNHEALTHY", "Invalid action event received", 0),
        ({}, {"deltaFileName": "x" * 5000}, "UNHEALTHY", "file name is longer", 0),
        ({"memo": "x" * 200_000}, {}, "UNHEALTHY", "A memo is at most", 0),
    ],
    ids=["degraded", "bad did", "long name", "long memo"],
)
def test_a_runs_status_has_its_reason(stack, poller, result, item, status, words, files):
    poller.result, poller.item = result, item
    mutate(stack, "taskTimedDataSource")
    stack.settle()

    source = shown(stack)
    assert (source["ingressStatus"], source["lastResult"]["files"]) == (status, files)
    assert words in source["ingressStatusMessage"]
    assert source["memo"] == ("1" if files else None)


def test_too_many_errors_hold_back_the_schedule_but_not_an_operator(stack, poller, listener):
    listener.status = 400
    mutate(stack, "setTimedDataSourceMaxErrors", "maxErrors: 0")
    stack.run_for(125)
    assert len(poller.memos) == 1

    mutate(stack, "taskTimedDataSource")
    stack.settle()
    assert len(poller.memos) == 2


def test_test_mode_delivers_nothing(stack, poller, listener):
    assert mutate(stack, "enableTimedDataSourceTestMode")
    mutate(stack, "taskTimedDataSource")
    stack.settle()
    assert (stack.deltafile(poller.dids[0]).filtered, listener.requests) == (True, [])


def test_an_operator_can_set_the_memo(stack, poller):
    for arguments in ('memo: "given"', "", "memo: null"):
        assert mutate(stack, "taskTimedDataSource", arguments)
        stack.settle()
    assert poller.memos == ["given", "1", None]

    assert not mutate(stack, "setTimedDataSourceMemo", 'memo: "a"')
    flows.set_state(stack, TYPE, "rates", "PAUSED")
    assert [mutate(stack, "setTimedDataSourceMemo", 'memo: "a"') for _ in "12"] == [True, False]
    refusal = stack.graphql_error('mutation { taskTimedDataSource(name: "rates", memo: null) }')
    assert refusal.endswith("cannot be tasked while in a state of PAUSED")
    assert mutate(stack, "taskTimedDataSource")
    stack.settle()
    assert poller.memos[-1] == "a"


def test_a_schedule_that_was_set_outlasts_all_but_a_plan_with_another(stack, poller):
    stack.tick()
    assert mutate(stack, "setTimedDataSourceCronSchedule", 'cronSchedule: "@yearly"')
    save(stack)
    stack.run_for(65)
    assert (shown(stack)["cronSchedule"], poller.memos) == ("@yearly", [])

    save(stack, "30 9 * * *", timeZone="Asia/Kolkata")
    assert shown(stack)["nextRun"].endswith("T04:00:00.000Z")
    bad = 'mutation { setTimedDataSourceCronSchedule(name: "rates", cronSchedule: "0 0 0 31 2 *") }'
    assert "cron schedule is invalid" in stack.graphql_error(bad)


def test_sources_that_are_not_due_cost_a_tick_one_read(stack):
    def calls_of_a_tick():
        stack.tick()
        stack.clock.advance(60 * 60)
        stack.calls.clear()
        stack.tick()
        return len(stack.calls)

    Poller(stack)
    without = calls_of_a_tick()
    for number in range(3):
        flows.timed(stack, f"source {number}", "t", flows.action("x.y.Poll"), "@yearly")
    assert calls_of_a_tick() == without + 1


@pytest.mark.parametrize("failing", ["timed results", "timed runs"])
def test_a_write_that_fails_at_the_end_of_a_run_does_not_hold_up_the_source(stack, poller, failing):
    faults = [TryLater("throttled")] * 2

    def throttle(call, proceed):
        if poller.memos and faults and failing in str(call.params.get("Item")):
            raise faults.pop()
        return proceed()

    stack.interceptors.append(throttle)
    mutate(stack, "taskTimedDataSource")
    stack.settle()
    source = shown(stack)
    assert (faults, source["currentDid"], source["lastResult"]["files"]) == ([], None, 1)

"""A timed data source's schedule, runs and memo."""

from datetime import datetime
from typing import Any

from domain.configuration import edit_flows
from domain.model.flow import FlowType
from domain.rules import timed_runs
from domain.rules.timed_runs import RunState
from domain.services.timed import start
from domain.services.timed.state import RUN_STATES, RunResult, SourceState
from functions.api.binding import field, keeps_nulls, mutation
from functions.api.call import Call
from functions.api.flow_views import FlowView

_TYPE = "TimedDataSource"


def _runs(view: FlowView, call: Call) -> RunState:
    """One read serves every source of a reply."""
    states = call.once(RUN_STATES, lambda: call.wiring.state.all(RUN_STATES, RunState))
    return states.get(view.name) or RunState()


for _name, _attribute in {
    "lastRun": "last_run",
    "executeImmediate": "execute_immediate",
    "ingressStatus": "status",
}.items():
    field(_TYPE, _name)(lambda view, call, name=_attribute: getattr(_runs(view, call), name))


@field(_TYPE, "cronSchedule")
def cron_schedule(view: FlowView, call: Call) -> str:
    return timed_runs.cron_of(view.flow)[0]


@field(_TYPE, "nextRun")
def next_run(view: FlowView, call: Call) -> datetime | None:
    state = _runs(view, call)
    timed_runs.schedule(state, view.flow, call.wiring.clock.now())
    return state.next_run


@field(_TYPE, "currentDid")
def current_did(view: FlowView, call: Call) -> str | None:
    return run.id if (run := _runs(view, call).run) else None


@field(_TYPE, "lastResult")
def last_result(view: FlowView, call: Call) -> RunResult | None:
    return call.once(("result", view.name), SourceState(call.wiring.state, view.name).result)


@field(_TYPE, "ingressStatusMessage")
def status_message(view: FlowView, call: Call) -> str | None:
    return result.message if (result := last_result(view, call)) else None


@field(_TYPE, "memo")
def memo(view: FlowView, call: Call) -> str | None:
    return call.once(("memo", view.name), SourceState(call.wiring.state, view.name).memo)


@mutation("setTimedDataSourceCronSchedule")
def set_cron_schedule(call: Call, name: str, cron_schedule: str) -> bool:
    type = FlowType.TIMED_DATA_SOURCE
    return call.wiring.configuration.change(
        lambda c: edit_flows.set_cron_schedule(c.flow(type, name), cron_schedule)
    )


@mutation("setTimedDataSourceMemo")
def set_memo(call: Call, name: str, memo: str | None = None) -> bool:
    return start.set_memo(call.wiring, name, memo)


@mutation("taskTimedDataSource")
@keeps_nulls
def task(call: Call, name: str, **given: Any) -> bool:
    return start.task(call.wiring, name, (given["memo"],) if "memo" in given else None)

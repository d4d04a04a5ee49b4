"""Timed data sources on the command line: their schedules, and `deltafiles flows run`."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click
from rich.console import RenderableType

from functions.cli.failures import Failure
from functions.cli.flow_api import Flow, all_flows, find_flow
from functions.cli.output import ago, counted, shortened, size, state, table, text
from functions.cli.session import Session, with_session

_TYPE = "TIMED_DATA_SOURCE"
_TASK = "mutation($name: String!) { taskTimedDataSource(name: $name) }"
_RUN = """query($name: String!) { getTimedDataSource(name: $name) {
  currentDid executeImmediate ingressStatus ingressStatusMessage
  lastResult { started finished files dids }
} }"""
_FILES = """query($dids: [UUID!]) {
  deltaFiles(limit: 100, filter: {dids: $dids}, orderBy: {field: "created", direction: ASC}) {
    deltaFiles { did name ingressBytes }
  }
}"""
_POLL_SECONDS = 0.3


def schedules(flows: list[Flow]) -> Iterator[RenderableType]:
    timed = [flow for flow in flows if flow["type"] == _TYPE]
    rows = [
        (
            flow["name"],
            " ".join(filter(None, [flow["cronSchedule"], flow["timeZone"]])),
            ago(flow["lastRun"]) if flow["lastRun"] else "never",
            _local(flow["nextRun"]) if flow["flowStatus"]["state"] == "RUNNING" else "",
            state(flow["ingressStatus"]) if flow["lastRun"] else "",
            shortened(flow["ingressStatusMessage"] or ""),
        )
        for flow in timed
    ]
    if rows:
        yield ""
        yield table(["TIMED SOURCE", "SCHEDULE", "LAST RUN", "NEXT RUN", "STATUS", "MESSAGE"], rows)


@click.command()
@click.argument("name")
@with_session
def run(session: Session, name: str) -> None:
    """Run a timed data source now, and print what it took. Exits 1 if the run is UNHEALTHY."""
    flows = all_flows(session)
    timed = [flow for flow in flows if flow["type"] == _TYPE and flow["name"] == name]
    source = timed[0] if timed else find_flow(flows, name)
    if source["type"] != _TYPE:
        raise Failure(f"{name} is not a timed data source, so it has no runs.")
    name = source["name"]
    while True:
        before = _when_idle(session, name)["lastResult"]
        if session.api.mutate(_TASK, name=name)["taskTimedDataSource"]:
            break
    after = _when_idle(session, name)
    result = after.pop("lastResult")
    if result == before:
        raise Failure(f"{name} was stopped or changed before the run began.")
    dids = result["dids"]
    files = session.api.query(_FILES, dids=dids)["deltaFiles"]["deltaFiles"] if dids else []
    rows = [(file["did"], size(file["ingressBytes"]), file["name"]) for file in files]
    took = text(f"{name} took {counted(result['files'], 'file')}, and is ")
    session.out.result(
        after | result,
        *([table(["DID", "SIZE>", "NAME"], rows)] if rows else []),
        took + state(after["ingressStatus"]),
        *([text(after["ingressStatusMessage"])] if after["ingressStatusMessage"] else []),
    )
    if after["executeImmediate"]:
        session.out.remark("There is more to take. It goes on by itself while it is RUNNING.")
    if after["ingressStatus"] == "UNHEALTHY":
        raise SystemExit(1)


def _when_idle(session: Session, name: str) -> dict[str, Any]:
    while True:
        source: dict[str, Any] = session.api.query(_RUN, name=name)["getTimedDataSource"]
        if not source.pop("currentDid"):
            return source
        session.api.sleep(_POLL_SECONDS)


def _local(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S %Z}"

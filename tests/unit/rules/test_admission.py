"""The behaviour matrix, for each kind of flow."""

from datetime import UTC, datetime

import pytest

from domain.configuration.configuration import Configuration
from domain.configuration.flows import Build, BuiltAction, Flow, FlowConfigError, FlowState
from domain.configuration.plans import (
    DataSinkPlan,
    PublishRules,
    RestDataSourcePlan,
    Rule,
    TransformFlowPlan,
)
from domain.engine.ingress import accepting_source
from domain.errors import Refused
from domain.model.deltafile import DeltaFile
from domain.model.flow import DeltaFileFlow
from domain.rules.advance import advance

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ACTION = BuiltAction(name="act", type="any")
SOURCE = RestDataSourcePlan(name="in", topic="t")
TRANSFORM = TransformFlowPlan(name="x", subscribe=[Rule(topic="t")], publish=PublishRules())
SINK = DataSinkPlan(name="x", subscribe=[Rule(topic="t")], egress_action=ACTION)
ANY_PLUGIN = ("ready", "not ready", "disabled")

MATRIX = [
    ("RUNNING", [True], ["ready"], "processes"),
    ("RUNNING", [True], ["not ready"], "queues"),
    ("RUNNING", [False], ["ready", "not ready"], "queues"),
    ("RUNNING", [True, False], ["disabled"], "rejects"),
    ("PAUSED", [True, False], ANY_PLUGIN, "queues"),
    ("STOPPED", [True, False], ANY_PLUGIN, "rejects"),
]
ROWS = [(s, v, p, result) for s, valid, plugins, result in MATRIX for v in valid for p in plugins]


def defined(plan, state="RUNNING", valid=True, plugin="ready"):
    fault = FlowConfigError(config_name="x", error_type="INVALID_CONFIG", message="bad")
    build = Build(
        actions=[] if plan is SOURCE else [ACTION],
        errors=[] if valid else [fault],
        plugin_not_ready_reason=None if plugin == "ready" else f"its plugin is {plugin}",
        plugin_disabled=plugin == "disabled",
    )
    return Flow(plan=plan, build=build, state=FlowState(state))


def what_happens(source, subscriber):
    configuration = Configuration(flows={f.type: {f.name: f} for f in (source, subscriber)})
    try:
        accepting_source(configuration, "in")
    except Refused:
        return "rejects"
    first = DeltaFileFlow(name="in", type=source.type, created=NOW, modified=NOW)
    file = DeltaFile(did="d", data_source="in", created=NOW, modified=NOW, flows=[first])
    advance(file, first, configuration, NOW)
    last = file.flows[-1]
    assert bool(last.paused_reason) == (last.state == "PAUSED")
    return {"IN_FLIGHT": "processes", "PAUSED": "queues", "ERROR": "rejects"}[last.state]


@pytest.mark.parametrize(("state", "valid", "plugin", "result"), ROWS)
def test_the_matrix_holds_for_sources_transforms_and_sinks(state, valid, plugin, result):
    assert what_happens(defined(SOURCE, state, valid, plugin), defined(SINK)) == result
    for plan in (TRANSFORM, SINK):
        assert what_happens(defined(SOURCE), defined(plan, state, valid, plugin)) == result

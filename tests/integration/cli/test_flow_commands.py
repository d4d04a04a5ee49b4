import json

import pytest

from infra.local.template import PROJECT
from tests.support import flows

EXAMPLE = PROJECT / "examples/csv/flows"
SINK = """
name: out
type: DATA_SINK
subscribe: [{topic: t}]
egressAction:
  name: Post
  type: org.deltafi.core.action.egress.HttpEgress
  parameters:
    url: ${url}
    readTimeout: ${patience}
    extraHeaders: {X-Key: "${key}", X-Day: 2026-01-31, X-Odd: "1e3"}
---
- {name: url, dataType: STRING, defaultValue: "http://127.0.0.1:1/"}
- {name: patience, dataType: NUMBER, defaultValue: 500}
- {name: key, dataType: STRING, masked: true, value: s3cret}
"""


def states(cli):
    return {flow["name"]: flow["flowStatus"]["state"] for flow in cli.json("flows", "list")}


def test_apply_starts_new_flows_and_leaves_a_paused_one_paused(cli):
    cli("flows", "apply", EXAMPLE, "--dry-run")
    assert states(cli) == {}

    cli("flows", "apply", EXAMPLE, "--start")
    cli("flows", "pause", "reports")
    again = cli.json(
        "flows", "apply", EXAMPLE, "--start", "--set", "reportsUrl=http://127.0.0.1:2/"
    )

    assert [f["name"] for f in again["flows"] if f["change"] != "UNCHANGED"] == ["reports"]
    assert list(states(cli).values()) == ["RUNNING", "RUNNING", "RUNNING", "PAUSED"]


@pytest.mark.parametrize(("flags", "suffix"), [([], ".yaml"), (["--json"], ".json")])
def test_an_export_applies_back_unchanged_and_holds_no_secret(cli, tmp_path, flags, suffix):
    cli("flows", "apply", "-", EXAMPLE, input=SINK)
    cli(
        "flows",
        "apply",
        "-",
        "--allow-invalid",
        input=SINK.replace("name: out", "name: bad").replace("${url}", "${none}"),
    )
    exported = cli("flows", "export", *flags).stdout
    (saved := tmp_path / f"export{suffix}").write_text(exported)

    applied = cli.json("flows", "apply", saved)

    assert [flow["change"] for flow in applied["flows"]] == ["UNCHANGED"] * 6
    assert cli("flows", "export", *flags).stdout == exported
    assert "s3cret" not in exported


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("readTimeout:", "readTimeuot:", "-: out: action Post: There is no parameter readTimeuot"),
        ("${patience}", "${patient}", "-: out: action Post: There is no variable named patient"),
        ("subscribe:", "subscibe:", "-: out: subscibe: no such field. Did you mean subscribe?"),
        ("value: s3cret", "value: '********'", "The variable key holds ********"),
    ],
)
def test_one_mistake_applies_no_plan_and_no_variable(cli, old, new, message):
    result = cli("flows", "apply", EXAMPLE, "-", input=SINK.replace(old, new), status=1)

    assert message in result.stderr
    assert cli.json("flows", "export") == []


def test_a_variable_that_would_break_another_flow_is_refused(cli):
    cli("flows", "apply", "-", input=SINK)

    result = cli("flows", "apply", "-", input="{name: url, value: nowhere}", status=1)

    assert "on the stack: out: action Post: Parameter url" in result.stderr


def test_variables_need_their_own_permission(cli):
    cli.headers["X-User-Permissions"] = "FlowPlanCreate,FlowView"

    assert "PluginVariableUpdate" in cli("flows", "apply", EXAMPLE, status=1).stderr
    assert states(cli) == {}


def test_flows_are_named_exactly_or_nothing_changes(cli, stack, flowing):
    flows.source(stack, "out", "other", tags=["extra"])

    assert "Did you mean check?" in cli("flows", "stop", "in", "chekc", status=1).stderr
    assert "source:out or sink:out" in cli("flows", "stop", "in", "out", status=1).stderr
    assert "Stop it first" in cli("flows", "remove", "in", status=1).stderr
    assert set(states(cli).values()) == {"RUNNING"}

    assert cli("flows", "stop", "--tag", "extra").stdout == "The source out is STOPPED\n"
    cli("flows", "remove", "source:out")
    cli("flows", "pause", "--all")
    assert states(cli) == {"in": "PAUSED", "check": "PAUSED", "out": "PAUSED"}


def test_one_exported_flow_brings_only_its_variables(cli):
    cli("flows", "apply", "-", EXAMPLE, input=SINK)

    exported = json.loads(cli("--json", "flows", "export", "reports").stdout)

    assert [each["name"] for each in exported] == ["reportsUrl", "reports"]

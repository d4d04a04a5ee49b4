"""Moving a configuration between stacks, and undoing a change."""

import json

import pytest
import yaml

from domain.configuration.configuration import Configuration
from functions.wiring.core import wiring
from tests.support import flows
from tests.support.plugins import FUNCTION, FakePlugin

PLANS = """
- {name: url, description: Where, dataType: STRING, required: true}
- {name: key, description: Key, dataType: STRING, required: false, masked: true}
- {name: in, type: REST_DATA_SOURCE, topic: raw}
- name: out
  type: DATA_SINK
  subscribe: [{topic: raw}]
  egressAction:
    name: Post
    type: org.deltafi.core.action.egress.HttpEgress
    parameters: {url: "${url}"}
"""
DEV, PROD = "https://dev.example.com/", "https://prod.example.com/"
OWN = {"name": "own", "type": "REST_DATA_SOURCE", "topic": "t"}


@pytest.fixture
def plans(cli, tmp_path):
    (path := tmp_path / "plans.yaml").write_text(PLANS)
    cli("flows", "apply", path, "--start", "--set", f"url={DEV}", "--set", "key=s3cret")
    return path


@pytest.fixture
def configured(cli, plans):
    cli("flows", "set", "out", "--breaker", "5/10", "--rate-limit", "5MB/s", "--expect", "a, b")
    cli("flows", "set", "in", "--test-mode", "--max-errors", "7", "--rate-limit", "100/2m")
    cli("properties", "set", "ageOffDays=30")
    cli("policies", "set-resume", "again", "--cause", "POST", "--attempts", 3, "--delay", 5)
    cli("policies", "set-delete", "tidy", "--after-complete", "P7D")


def current():
    return wiring().configuration.current()


def wipe():
    """As if it were another stack."""

    def apply(configuration):
        for name in Configuration.__struct_fields__:
            setattr(configuration, name, getattr(Configuration(), name))

    wiring().configuration.change(apply)


@pytest.mark.usefixtures("configured")
def test_an_exported_folder_carries_everything_but_values_and_states(cli, tmp_path):
    folder = tmp_path / "exported"
    cli("flows", "export", "--to", folder)
    assert cli.json("flows", "apply", folder, "--prune")["differences"] == []
    written = "".join(path.read_text() for path in folder.rglob("*.yaml"))
    assert DEV not in written
    assert "s3cret" not in written

    wipe()
    cli("flows", "apply", folder, "--set", f"url={PROD}")

    sink, source = current().flow("DATA_SINK", "out"), current().flow("REST_DATA_SOURCE", "in")
    assert (sink.build.actions[0].parameters["url"], sink.state) == (PROD, "STOPPED")
    assert (sink.circuit_breaker.failures, sink.rate_limit.max_amount) == (5, 5_000_000)
    assert (sink.expected_annotations, source.rate_limit.duration_seconds) == (["a", "b"], 120)
    assert (source.test_mode, source.max_errors, current().value("ageOffDays")) == (True, 7, 30)
    assert [each["name"] for each in cli.json("policies", "list")] == ["again", "tidy"]


@pytest.mark.usefixtures("plans")
def test_apply_names_each_variable_that_it_changes_and_a_dry_run_stops_there(cli, tmp_path):
    cli("flows", "export", "--to", tmp_path / "dev", "--values")
    cli("variables", "set", f"url={PROD}")

    said = cli("flows", "apply", tmp_path / "dev", "--dry-run", "--set", "key=other").stdout

    assert f"~ the variable url\n    value: {PROD} -> {DEV}" in said
    assert "value: ******** -> ********" in said
    assert [each["value"] for each in cli.json("variables", "list")] == [PROD, "********"]


def test_a_renamed_sink_is_warned_of_pruned_and_brought_back_by_one_command(cli, plans):
    cli("flows", "pause", "out")
    plans.write_text(PLANS.replace("name: out", "name: new"))

    assert "do not name the data sink out" in cli("flows", "apply", plans, "--dry-run").stderr
    assert "- the data sink out" in cli("flows", "apply", plans, "--prune").stdout
    assert list(current().flows["DATA_SINK"]) == ["new"]

    cli("snapshot", "restore", "latest")
    assert {f.name: f.state for f in current().all_flows()} == {"in": "RUNNING", "out": "PAUSED"}
    assert current().variables[1].value == "s3cret"


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (PLANS.replace("{topic: raw}]", "{topic: rwa}]"), 0, "Nothing publishes to the topic rwa"),
        (PLANS.replace("{topic: raw}]", "{topic: rwa}]"), 0, "Nothing subscribes to the topic raw"),
        (
            "{name: t, type: TRANSFORM, subscribe: [{topic: a}], publish: {rules: [{topic: a}]}}",
            0,
            "Data can go round in a cycle",
        ),
        ("{id: a, schemaVersion: 2, snapshot: {}}", 1, "it is a snapshot, not a plan"),
        ("{name: t, inputs: [], expectedDeltaFiles: []}", 1, "it is a flow test, not a plan"),
        ("{type: SETTINGS, flows: [{name: in, type: TRANSFORM, testMod: true}]}", 1, "testMode?"),
        ("{type: SETTINGS, flows: [{name: x, type: TRANSFORM}]}", 0, "which does not exist"),
        ("{type: SETTINGS, flows: [{name: out, type: DATA_SINK, maxErrors: 1}]}", 1, "can have no"),
    ],
    ids=range(8),
)
def test_a_slip_is_named(cli, plans, text, status, words):
    plans.write_text(text)
    assert words in cli("flows", "apply", plans, status=status).stderr


@pytest.mark.usefixtures("configured")
@pytest.mark.parametrize("name", ["snapshot.yaml", "snapshot.json"])
def test_a_snapshot_moves_to_another_stack_with_all_but_its_secrets(cli, stack, tmp_path, name):
    FakePlugin(stack, flowPlans=[OWN])
    cli("plugins", "install", FUNCTION)
    cli("flows", "start", "own")
    id = cli("snapshot", "create", "Before the move").stdout.strip()
    exported = cli("snapshot", "export", id[:8], *["--json"] * name.endswith("json")).stdout
    (tmp_path / name).write_text(exported)
    assert "s3cret" not in exported + stack.request("GET", "/api/v2/system/snapshot/current").text

    wipe()
    cli("snapshot", "delete", id)
    assert (
        "The masked variable key has no value here"
        in cli("snapshot", "import", tmp_path / name).stderr
    )
    said = cli("snapshot", "restore", id).stdout
    stack.run_for(5)

    assert all(f"Starts the {flow}" in said for flow in ("data sink out", "rest data source own"))
    assert [each["installState"] for each in cli.json("plugins", "list")] == ["INSTALLED"]
    assert current().flow("REST_DATA_SOURCE", "own").state == "RUNNING"
    assert current().flow("DATA_SINK", "out").circuit_breaker.probe_seconds == 10
    assert cli.json("snapshot", "diff", id) == []
    cli("flows", "set", "in", "--max-errors", "off")
    assert "maxErrors: 7 -> (none)" in cli("snapshot", "diff", id).stdout


def from_deltafi(**more):
    owner = {"groupId": "com.example", "artifactId": "maps", "version": "2"}
    java = {"name": "Map", "type": "com.example.Map", "parameters": None, "join": None}
    transform = {"name": "t", "subscribe": [{"topic": "raw", "condition": None}]}
    transform |= {"publish": {"rules": [{"topic": "x"}]}, "transformActions": [java]}
    return {
        "id": "6f1d3c1e-5a0b-4a52-9c55-0d7e3b8f2a41",
        "created": "2026-01-05T10:00:00.123456Z",
        "schemaVersion": 2,
        "snapshot": {
            "deltaFiProperties": [
                {"key": "ageOffDays", "value": "20"},
                {"key": "coreServiceThreads", "value": "4"},
            ],
            "plugins": [{"imageName": "example/maps:2", "pluginCoordinates": owner}],
            "systemFlowPlans": {"transformPlans": [transform | {"sourcePlugin": owner}]},
            "transformFlows": [{"name": "t", "running": True}, {"name": "maps", "running": True}],
            "users": [{"name": "admin", "passwordHash": "hash-of-a-password"}],
            "unknownMember": 1,
        }
        | more,
    }


@pytest.mark.usefixtures("plans")
@pytest.mark.parametrize("soft", [False, True])
def test_deltafis_snapshot_says_what_could_not_come_over(cli, tmp_path, soft):
    (path := tmp_path / "deltafi.yaml").write_text(yaml.safe_dump(from_deltafi()))

    said = cli("snapshot", "import", path).stderr
    cli("snapshot", "restore", "6f1d", *["--soft"] * soft)

    for words in (
        "coreServiceThreads",
        "example/maps:2",
        "Users and roles",
        "in Java",
        "maps did not",
    ):
        assert words in said
    assert "hash-of" not in cli("snapshot", "export", "6f1d").stdout
    assert {flow.name for flow in current().all_flows()} == ({"t", "in", "out"} if soft else {"t"})
    assert (current().value("ageOffDays"), len(current().variables)) == (20, 2)


@pytest.mark.usefixtures("plans")
def test_a_restore_holds_whole_or_not_at_all(cli, stack):
    before = current()
    broken = from_deltafi(resumePolicies=[{"name": "p", "maxAttempts": 1, "backOff": {"delay": 1}}])
    mutation = (
        "mutation($it: SystemSnapshotInput!) { importSnapshotAndReset(snapshot: $it) { errors } }"
    )
    assert "maxAttempts must be" in json.dumps(stack.graphql(mutation, it=broken))
    assert current() == before


def test_only_the_newest_automatic_snapshots_are_kept(cli, stack, plans, monkeypatch):
    monkeypatch.setattr("domain.services.snapshots.AUTOMATIC_KEPT", 2)
    cli("snapshot", "create", "By hand")
    for number in range(3):
        cli("flows", "apply", plans, "--set", f"url={DEV}{number}")

    assert [each["automatic"] for each in cli.json("snapshot", "list")] == [True, True, False]
    found = stack.graphql("""{
      it: getSystemSnapshotsByFilter(filter: {reasonFilter: {name: "HAND"}}) {
      totalCount systemSnapshots { reason } } }""")["it"]
    assert found == {"totalCount": 1, "systemSnapshots": [{"reason": "By hand"}]}


@pytest.mark.usefixtures("configured")
def test_settings_are_undone_and_refused_by_command(cli, stack):
    FakePlugin(stack)
    cli("plugins", "install", FUNCTION)
    cli("plugins", "disable", "test")
    assert "DISABLED" in cli("plugins", "list").stdout
    cli("plugins", "uninstall", "test")
    cli("flows", "set", "out", "--breaker", "off", "--rate-limit", "off", "--expect", "off")
    cli("policies", "apply", "again")
    cli("policies", "remove", "again")
    cli("properties", "unset", "ageOffDays")
    cli("variables", "unset", "key")
    flows.timed(stack, "poll", "raw", flows.action("ingress.SmokeTestIngress"), state=None)
    cli("flows", "set", "poll", "--cron", "@daily")

    sink = current().flow("DATA_SINK", "out")
    assert (sink.circuit_breaker, sink.rate_limit, sink.expected_annotations) == (None, None, [])
    assert (current().resume_policies, current().properties, current().plugins) == ([], {}, {})
    assert current().variables[1].value is None
    assert current().flow("TIMED_DATA_SOURCE", "poll").cron_schedule == "@daily"
    assert "ingressEnabled" in cli("properties", "list").stdout
    assert "not for the source in" in cli("flows", "set", "in", "--breaker", "1/1", status=1).stderr
    assert "like 100/1m" in cli("flows", "set", "in", "--rate-limit", "fast", status=2).stderr

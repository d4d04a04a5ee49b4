"""Flow tests through the API: what their files may do, and how they are judged."""

import json

import pytest
import yaml

from tests.support import flows
from tests.support.plugins import COORDINATES, FakePlugin, control, install, installed

FIELDS = "{ id status errors dids }"
RUN = f"""mutation($test: IntegrationTestInput!, $deliver: Boolean) {{
  it: runIntegrationTest(testCase: $test, deliver: $deliver) {FIELDS}
}}"""
START = f"mutation($name: String!) {{ it: startIntegrationTest(name: $name) {FIELDS} }}"
LOAD = "mutation($text: String!) { it: loadIntegrationTest(configYaml: $text) { success errors } }"
RECORD = "query($did: UUID!) { it: recordIntegrationTest(did: $did) }"
OUT = {"flow": "out", "type": "DATA_SINK"}
FAIL = {"metadata": [{"key": "fail", "value": "Bad row"}]}


def case(*expected, inputs=({},), **more):
    given = {"flow": "in", "ingressFileName": "a.txt", "data": "hi"}
    return {
        "name": "t",
        "dataSources": ["in"],
        "transformationFlows": ["check"],
        "dataSinks": ["out"],
        "inputs": [given | each for each in inputs],
        "expectedDeltaFiles": [{"stage": "COMPLETE"} | each for each in expected or [{}]],
    } | more


def sent(**data):
    return {"expectedContent": OUT | {"action": "HttpEgress", "data": [data]}}


def result(stack, started):
    query = f"query($id: String!) {{ it: getTestResult(id: $id) {FIELDS} }}"
    return stack.graphql(query, id=started["id"])["it"]


def run(stack, test, **more):
    started = stack.graphql(RUN, test=test, **more)["it"]
    assert started["status"] == "STARTED", started
    while stack.deliver("action"):
        pass
    return result(stack, started)


def names(stack):
    return [each["name"] for each in stack.graphql("{ it: getIntegrationTests { name } }")["it"]]


@pytest.fixture
def stopped(stack, listener):
    flows.source(stack, "in", "raw", state=None)
    check = flows.action("error.Error", metadataTrigger="fail")
    flows.transform(stack, "check", "raw", "ok", check, state=None)
    flows.sink(stack, "out", "ok", listener.url, state=None)


def test_stopped_flows_run_for_a_test_alone_and_send_only_if_asked(stack, stopped, listener):
    flows.sink(stack, "unlisted", "ok", f"{listener.url}/unlisted")
    stack.graphql('mutation { enableDataSinkTestMode(flowName: "unlisted") }')
    test = case({"expectedFlows": [OUT, OUT | {"flow": "unlisted"}]} | sent(value="hi"))

    assert run(stack, test)["status"] == "SUCCESSFUL"
    assert listener.requests == []
    with pytest.raises(AssertionError, match="is not running"):
        stack.ingest("in")

    stack.graphql('mutation { disableDataSinkTestMode(flowName: "unlisted") }')
    only = "IntegrationTestUpdate"
    assert "lacks" in stack.graphql_error(RUN, test=test, deliver=True, permissions=only)
    assert run(stack, test, deliver=True)["status"] == "SUCCESSFUL"
    assert [(each.path, each.body) for each in listener.requests] == [("/", b"hi")]


def test_with_ingress_and_egress_off_a_test_runs_but_cannot_deliver(stack, stopped):
    off = [{"key": key, "value": "false"} for key in ("ingressEnabled", "egressEnabled")]
    stack.graphql("mutation($off: [KeyValueInput]!) { updateProperties(updates: $off) }", off=off)

    assert run(stack, case())["status"] == "SUCCESSFUL"
    assert stack.graphql(RUN, test=case(), deliver=True)["it"]["errors"][1:] == [
        "Ingress is disabled by the property ingressEnabled",
        "Egress is disabled by the property egressEnabled",
    ]


def test_a_test_neither_trips_a_breaker_nor_waits_for_one(stack, stopped, listener):
    for type, name in [("DATA_SINK", "out"), ("TRANSFORM", "check"), ("REST_DATA_SOURCE", "in")]:
        flows.set_state(stack, type, name, "RUNNING")
    flows.set_breaker(stack, "out", 1)

    def is_open():
        sinks = stack.graphql("{ all: getAllFlows { dataSink { circuitBreaker { open } } } }")
        return sinks["all"]["dataSink"][0]["circuitBreaker"]["open"]

    listener.status = 503
    assert run(stack, case({"stage": "ERROR"}), deliver=True)["status"] == "SUCCESSFUL"
    assert not is_open()

    stack.ingest("in")
    while stack.deliver("action"):
        pass
    assert is_open()
    assert run(stack, case())["status"] == "SUCCESSFUL"
    assert is_open()


def test_an_on_error_file_belongs_to_the_test_and_its_error_needs_nobody(
    stack, stopped, listener, monkeypatch
):
    flows.on_error(stack, "errors", "ok", state=None)
    stack.graphql('mutation { setOnErrorDataSourceMaxErrors(name: "errors", maxErrors: 0) }')
    monkeypatch.setattr("functions.wiring.core.Wiring.unacknowledged_errors", lambda *_: 1)
    expected = {"stage": "ERROR", "children": [{"stage": "COMPLETE", "expectedFlows": [OUT]}]}

    ended = run(stack, case(expected, inputs=[FAIL], dataSources=["in", "errors"]))

    assert (ended["errors"], listener.requests) == ([], [])
    assert stack.deltafile(ended["dids"][0]).terminal


def test_a_join_keeps_to_one_run_and_its_recording_passes(stack, listener):
    flows.source(stack, "in", "raw")
    merge = flows.action("merge.Merge", join={"maxAge": "PT1M", "maxNum": 2})
    flows.transform(stack, "check", "raw", "ok", merge, flows.action("split.Split"))
    flows.sink(stack, "out", "ok", listener.url)
    real = stack.ingest("in", b"real")
    child = {"stage": "COMPLETE", "parentCount": 2, "children": [{"stage": "COMPLETE"}]}

    assert run(stack, case({"children": [child]}, inputs=[{}, {}]))["errors"] == []
    assert (stack.deltafile(real).stage, listener.requests) == ("IN_FLIGHT", [])
    assert "is IN_FLIGHT" in stack.graphql_error(RECORD, did=real)

    stack.ingest("in", b"real")
    while stack.deliver("action"):
        pass
    recorded = yaml.safe_load(stack.graphql(RECORD, did=real)["it"])
    assert len(recorded["inputs"]) == 2
    assert "realreal" in json.dumps(recorded["expectedDeltaFiles"])
    assert run(stack, recorded)["status"] == "SUCCESSFUL"
    assert listener.delivered == [b"realreal"]


def test_a_recording_says_what_it_does_not_compare(stack, stopped):
    [did] = run(stack, case(inputs=[{"data": "x" * 100_001}]))["dids"]

    written = stack.graphql(RECORD, did=did)["it"]

    recorded = yaml.safe_load(written)
    assert "are not checked" in recorded["description"]
    assert "value" not in recorded["expectedDeltaFiles"][0]["expectedContent"]["data"][0]
    assert "deltaFiIntTestId" not in written


def test_each_expectation_can_pass_and_can_fail(stack, stopped):
    def metadata(**checks):
        return {"expectedFlows": [OUT | {"metadata": checks}]}

    def team(value, **more):
        return metadata(keyValueMatchers=[{"name": "team", "value": value} | more])

    red = {"metadata": [{"key": "team", "value": "red-XXX_TESTPREFIX_XXX"}]}
    binary = {"data": "/w==", "base64Encoded": True}
    digits = [{"key": r"\d+", "value": "N"}]
    table = [
        (red, team("red-[0-9a-f]{8}") | sent(name="a.txt", contains=["h", "i"]), None),
        (binary, sent(value="/w==", base64Encoded=True), None),
        (
            {"data": "a 12\n"},
            sent(value="aN", ignoreWhitespace=True, extraSubstitutions=digits),
            None,
        ),
        (binary, sent(value="/g==", base64Encoded=True), r"expected '\xfe', but found '\xff'"),
        (red, team("red"), "metadata team: expected a match of red, but found 'red-"),
        (red, team("red.*", exact=True), "expected 'red.*'"),
        ({}, metadata(containsKeys=["deltaFiIntTestId", "x"]), "metadata x: expected any value"),
        (FAIL, {}, "stage: expected COMPLETE, but found ERROR (check: Bad row)"),
        ({}, {"childCount": 1}, "children: expected 1, but found 0"),
        ({}, {"parentCount": 1}, "parents: expected 1, but found 0"),
        ({}, {"annotations": {"containsKeys": ["k"]}}, "annotation k"),
        ({}, {"expectedFlows": [OUT | {"flow": "x"}]}, "a path through rest data source in"),
        ({}, {"expectedFlows": [OUT | {"state": "FILTERED"}]}, "expected FILTERED"),
        ({}, {"expectedFlows": [OUT | {"actions": ["X"]}]}, "expected X, but found HttpEgress"),
        ({}, sent(name="b"), "name: expected b, but found a.txt"),
        ({}, sent(mediaType="a/b"), "but found application/octet-stream"),
        ({}, sent(contains=["ho"]), "contains 'ho', but found 'hi'"),
        ({"data": "a\n" * 500 + "b"}, sent(value="a\n" * 500 + "c"), "line 501: expected ...'a"),
    ]
    inputs, expected, _ = zip(*table, strict=True)

    ended = run(stack, case(*expected, inputs=inputs))

    assert ended["status"] == "FAILED"
    wanted = [(n, words) for n, (_, _, words) in enumerate(table, 1) if words]
    for (n, words), error in zip(wanted, ended["errors"], strict=True):
        assert error.startswith(f"input {n} (a.txt), ")
        assert words in error


def test_a_timeout_fails_whenever_the_result_is_first_read(stack, stopped):
    early, late = (stack.graphql(RUN, test=case(timeout="PT5S"))["it"] for _ in range(2))
    assert result(stack, early)["status"] == "STARTED"

    stack.clock.advance(6)
    assert "IN_FLIGHT (check: Error is QUEUED)" in result(stack, early)["errors"][1]
    while stack.deliver("action"):
        pass

    assert result(stack, late)["errors"] == ["Its files were not at rest within the timeout of 5 s"]
    assert len(result(stack, early)["errors"]) == 2
    remove = "mutation($id: String!) { it: removeTestResult(id: $id) }"
    assert [stack.graphql(remove, id=early["id"])["it"] for _ in range(2)] == [True, False]
    assert stack.graphql("{ it: getTestResults { id } }")["it"] == [{"id": late["id"]}]
    stack.clock.advance(7 * 86400)
    assert stack.graphql("{ it: getTestResults { id } }")["it"] == []


def test_tests_are_kept_by_name_and_an_unusable_one_starts_nothing(stack):
    plugins = [COORDINATES, {"groupId": "org.deltafi", "artifactId": "core", "version": "ANY"}]
    for test in (case(), case(plugins=plugins, transformationFlows=[], dataSinks=[])):
        assert stack.graphql(LOAD, text=yaml.safe_dump(test))["it"]["success"]
    large = json.dumps(case(name="large", inputs=[{"data": "x" * 300_000}]))
    assert "300,000 bytes" in stack.graphql(LOAD, text=large)["it"]["errors"][0]
    shown = '{ it: getIntegrationTest(name: "t") { timeout inputs { base64Encoded data } } }'

    assert stack.graphql(shown)["it"]["inputs"] == [{"base64Encoded": False, "data": "hi"}]
    assert stack.graphql(START, name="t")["it"] == {
        "id": None,
        "status": "INVALID",
        "dids": [],
        "errors": [
            "Could not validate config",
            f"The plugin com.example:{COORDINATES['artifactId']} is not installed",
            "The rest data source named in is not installed",
        ],
    }
    assert stack.graphql('mutation { it: removeIntegrationTest(name: "t") }')["it"]
    assert stack.graphql(START, name="t")["it"]["errors"] == ["Unable to find test: t"]


def test_a_plugins_tests_come_and_go_with_it(stack):
    save = "mutation($it: IntegrationTestInput!) { saveIntegrationTest(testCase: $it) { success } }"
    stack.graphql(save, it=case(name="own"))
    plugin = FakePlugin(stack, integrationTests=[case(name="v1"), {"name": "broken"}])

    assert "A test was left out: broken: inputs: is missing" in str(install(stack))
    assert (names(stack), installed(stack)) == (["own", "v1"], [{"installState": "INSTALLED"}])

    plugin.redeploy("2", integrationTests=[case(name="v2")])
    install(stack)
    assert names(stack) == ["own", "v2"]

    control(stack, "uninstallPlugin", "{ success }")
    assert names(stack) == ["own"]

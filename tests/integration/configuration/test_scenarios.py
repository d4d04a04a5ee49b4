"""Four days in an operator's life, end to end."""

import json

from tests.support.flows import action, set_state, sink, source, transform
from tests.support.plugins import FakePlugin, define_variables, install, installed, set_values

PAUSED = "{ deltaFiles(filter: {paused: true}) { deltaFiles { did flows { name state } } } }"
BODIES = [b"one", b"two", b"three"]


def send(stack):
    dids = [stack.ingest("in", body) for body in BODIES]
    stack.settle()
    return dids


def waiting(stack):
    """By did, the flow at which each paused file waits."""
    files = stack.graphql(PAUSED)["deltaFiles"]["deltaFiles"]
    return {
        f["did"]: flow["name"] for f in files for flow in f["flows"] if flow["state"] == "PAUSED"
    }


def assert_delivered_once(stack, listener, dids):
    assert sorted(listener.delivered) == sorted(BODIES)
    assert {stack.deltafile(did).stage for did in dids} == {"COMPLETE"}
    assert waiting(stack) == {}


def test_a_plugin_upgrade_queues_data_and_then_releases_it(stack, listener):
    plugin = FakePlugin(stack)
    install(stack)
    source(stack, "in", "a")
    transform(stack, "t", "a", "b", action("com.example.Stamp"))
    sink(stack, "out", "b", listener.url)

    plugin.function.last_update_status = "InProgress"
    stack.run_for(10)
    assert installed(stack) == [{"installState": "INSTALLING"}]
    dids = send(stack)
    assert waiting(stack) == dict.fromkeys(dids, "t")

    plugin.redeploy("2")
    stack.run_for(10)

    assert installed(stack) == [{"installState": "INSTALLED"}]
    assert_delivered_once(stack, listener, dids)
    assert {json.loads(r.headers["Metadata"])["version"] for r in listener.requests} == {"2"}


def test_data_in_flight_waits_out_a_configuration_change(stack, listener):
    define_variables(stack, {"name": "url", "value": listener.url})
    source(stack, "in", "a")
    sink(stack, "out", "a", "${url}")
    dids = [stack.ingest("in", body) for body in BODIES]

    set_values(stack, url=None)
    stack.run_for(10)
    assert waiting(stack) == dict.fromkeys(dids, "out")

    set_values(stack, url=f"{listener.url}/moved")
    stack.run_for(5)

    assert_delivered_once(stack, listener, dids)
    assert {request.path for request in listener.requests} == {"/moved"}


def test_a_sink_paused_for_an_outage_gathers_no_errors(stack, listener):
    source(stack, "in", "a")
    sink(stack, "out", "a", listener.url)
    listener.status = 503

    set_state(stack, "DATA_SINK", "out", "PAUSED")
    dids = send(stack)
    stack.run_for(15)
    assert waiting(stack) == dict.fromkeys(dids, "out")
    assert listener.requests == []

    listener.status = 200
    set_state(stack, "DATA_SINK", "out", "RUNNING")
    stack.run_for(5)

    assert_delivered_once(stack, listener, dids)


def test_a_deprecated_flow_rejects_new_data_and_finishes_what_it_has(stack, listener):
    source(stack, "in", "a")
    transform(stack, "t", "a", "b", action("delay.Delay"), action("delay.Delay", "Again"))
    sink(stack, "out", "b", listener.url)
    dids = [stack.ingest("in", body) for body in BODIES]

    set_state(stack, "REST_DATA_SOURCE", "in", "STOPPED")
    set_state(stack, "TRANSFORM", "t", "STOPPED")
    headers = {"DataSource": "in", "Filename": "late", "Content-Type": "text/plain"}
    late = stack.request("POST", "/api/v2/deltafile/ingress", headers=headers, body=b"late")
    assert (late.status, late.text) == (400, "The rest data source named in is not running")
    stack.settle()
    removed = stack.graphql(
        'mutation { removeRestDataSourcePlan(name: "in") removeTransformFlowPlan(name: "t") }'
    )

    assert set(removed.values()) == {True}
    assert_delivered_once(stack, listener, dids)

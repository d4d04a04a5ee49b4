"""`1.10` stays `1.10` wherever the value is text, and is a number wherever one is wanted."""

import base64
import json

import pytest

from domain.configuration.plan_files import read_plan_files
from domain.configuration.registration import read_registration
from domain.model.flow import FlowType
from functions.wiring.core import wiring
from tests.support import flows
from tests.support.plugins import COORDINATES, FakePlugin, define_variables, install

STAMP = {
    "name": "com.example.Stamp",
    "type": "TRANSFORM",
    "schema": {
        "type": "object",
        "properties": {
            "label": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "labels": {"type": "array", "items": {"type": "string"}},
            "ratio": {"type": "number"},
            "anything": {},
        },
    },
}
STAMPED = {"label": "1.10", "labels": "1.10", "ratio": 1.1, "anything": 1.1}
PLAN = (
    json.dumps(
        {
            "name": "shape",
            "type": "TRANSFORM",
            "subscribe": [{"topic": "in"}],
            "publish": {"rules": [{"topic": "out"}]},
            "transformActions": [
                flows.action("metadata.ModifyMetadata", addOrModifyMetadata={"version": 1.1}),
                flows.action("delay.Delay", maxDelayMS=1.25),
                flows.action("com.example.Stamp", **dict.fromkeys(STAMPED, 1.1)),
            ],
        }
    )
    .replace("1.1", "1.10")
    .replace("1.25", "1.00")
)
PARAMETERS = [{"addOrModifyMetadata": {"version": "1.10"}}, {"maxDelayMS": 1}, STAMPED]


def parameters(plan):
    return [action["parameters"] for action in plan["transformActions"]]


@pytest.mark.parametrize("name", ["plan.json", "plan.yaml"])
def test_in_a_plan_file(stack, name):
    FakePlugin(stack, actions=[STAMP])
    assert install(stack)["success"]
    file = {"name": name, "content": base64.b64encode(PLAN.encode()).decode()}
    body = json.dumps({"files": [file]}).encode()
    reply = stack.request("POST", "/api/v2/plans/read", body=body)
    assert parameters(*json.loads(reply.body)["plans"]["transformPlans"]) == PARAMETERS


def test_an_action_that_is_not_installed_yet_gets_the_text():
    [plan] = read_plan_files([("plan.yaml", PLAN.encode())]).as_input()["plans"]["transformPlans"]
    assert parameters(plan)[2] == dict.fromkeys(STAMPED, "1.10")


def test_in_a_registration():
    registration = read_registration(
        f"""{{"pluginCoordinates": {json.dumps(COORDINATES)}, "actions": [{json.dumps(STAMP)}],
        "variables": [{{"name": "v", "defaultValue": 1.10}}],
        "flowPlans": [{PLAN},
          {{"metadata": {{"v": 1.10}}, "annotationConfig": {{"annotations": {{"v": 1.10}}}}}}]
        }}""".encode()
    )
    transform, source = registration.flow_plans
    assert parameters(transform) == PARAMETERS
    assert source["metadata"] == source["annotationConfig"]["annotations"] == {"v": "1.10"}
    assert registration.variables[0].default_value == "1.10"


def test_from_a_variable_that_is_a_number(stack):
    FakePlugin(stack, actions=[STAMP])
    assert install(stack)["success"]
    define_variables(stack, {"name": "v", "dataType": "NUMBER", "defaultValue": "1.10"})
    tag = flows.action("metadata.ModifyMetadata", addOrModifyMetadata={"version": "${v}"})
    stamp = flows.action("com.example.Stamp", **dict.fromkeys(STAMPED, "${v}"))
    flows.transform(stack, "shape", "in", "out", tag, stamp)
    built = wiring().configuration.current().flow(FlowType.TRANSFORM, "shape").build.actions
    assert [each.parameters for each in built] == [PARAMETERS[0], STAMPED | {"labels": ["1.10"]}]


def test_in_the_metadata_of_an_ingress(stack):
    flows.source(stack, "in", "raw")
    did = stack.ingest("in", headers={"Metadata": '{"version": 1.10, "all": [1e5, 2]}'})
    metadata = stack.deltafile(did).flows[0].actions[0].metadata
    assert metadata == {"version": "1.10", "all": "[1e5,2]"}

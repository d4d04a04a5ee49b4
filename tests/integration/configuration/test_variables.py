import json

from graphql import get_named_type, is_leaf_type

from functions.api.binding import schema
from tests.support.flows import action, set_state, sink, source, transform
from tests.support.plugins import FakePlugin, define_variables, install, set_values

SECRET = "hunter{{2"


def everything(type):
    """A selection of every field, to any depth."""
    type = get_named_type(type)
    if is_leaf_type(type):
        return ""
    fields = (f"{name} {everything(field.type)}" for name, field in type.fields.items())
    return f"{{ {' '.join(fields)} }}"


def test_a_masked_value_is_used_but_is_in_no_reply_or_log(stack, listener, caplog):
    define_variables(stack, {"name": "token", "masked": True, "defaultValue": "hunter1"})
    set_values(stack, token=SECRET)
    source(stack, "in", "a")
    transform(stack, "t", "a", "b", action("error.Error", message="Refused ${token}"))
    headers = {"X-Token": "Bearer ${token}"}
    egress = action("egress.HttpEgress", url=listener.url, extraHeaders=headers)
    sink(stack, "out", "a", egress)
    sink(stack, "invalid", "a", action("egress.FilterEgress", **{"${token}": 1}), state=None)
    assert set_values(stack, token="********") is False  # a form, saved as it was read

    did = stack.ingest("in")
    stack.settle()

    assert listener.requests[0].headers["X-Token"] == f"Bearer {SECRET}"
    replies = {}
    for call in [
        "getFlows",
        "getAllFlows",
        "getAllTopics",
        "getAllFlowPlans",
        "getAllSystemFlowPlans",
        "getActionNamesByFamily",
        "exportConfigAsYaml",
        "plugins",
        "actionDescriptors",
        "pluginInstallStatus",
        'validateDataSink(flowName: "out")',
        'getTransformFlowPlan(planName: "t")',
        f'rawDeltaFile(did: "{did}")',
    ]:
        field = schema().query_type.fields[call.partition("(")[0]]
        replies |= stack.graphql(f"{{ {call} {everything(field.type)} }}")
    assert "hunter" not in json.dumps(replies)
    assert "audit" in caplog.text
    assert "hunter" not in repr([vars(record) for record in caplog.records])
    shown = replies["validateDataSink"]
    assert shown["egressAction"]["parameters"]["extraHeaders"] == {"X-Token": "Bearer ********"}
    assert [(v["name"], v["value"]) for v in shown["variables"]] == [("token", "********")]
    assert "Refused ********" in replies["rawDeltaFile"]
    assert "Bearer ${token}" in replies["exportConfigAsYaml"]


def test_a_masked_value_is_hidden_in_the_messages_of_split_children(stack):
    def split(event):
        said = [{"severity": "INFO", "created": 1, "source": "a", "message": event["actionParams"]}]
        result = {"type": "TRANSFORM", "transform": [{"did": "new", "messages": said}]}
        return {"result": result | {"did": event["actionContext"]["did"]}}

    FakePlugin(stack).run = split
    install(stack)
    define_variables(stack, {"name": "token", "masked": True, "value": SECRET})
    source(stack, "in", "a")
    transform(stack, "t", "a", "b", action("com.example.Stamp", key="${token}"))
    did = stack.ingest("in")
    stack.settle()

    [child] = stack.deltafile(did).child_dids
    assert [each.message for each in stack.deltafile(child).messages] == ['{"key":"********"}']


def test_validity_follows_the_variables(stack):
    def errors():
        query = '{ getTransformFlow(flowName: "t") { flowStatus { state errors { errorType } } } }'
        status = stack.graphql(query)["getTransformFlow"]["flowStatus"]
        return status["state"], [error["errorType"] for error in status["errors"]]

    transform(stack, "t", "a", "b", action("delay.Delay", minDelayMS="${wait}"), state=None)
    assert errors() == ("STOPPED", ["UNRESOLVED_VARIABLE"])
    define_variables(stack, {"name": "wait", "defaultValue": "1"})
    define_variables(stack, {"name": "other"})
    set_state(stack, "TRANSFORM", "t", "RUNNING")
    set_values(stack, wait="soon")
    assert errors() == ("RUNNING", ["INVALID_ACTION_PARAMETERS"])
    set_values(stack, wait=None)
    assert errors() == ("RUNNING", [])
    stack.graphql("mutation { removePluginVariables }")
    assert errors() == ("RUNNING", ["UNRESOLVED_VARIABLE"])

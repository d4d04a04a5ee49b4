"""Flows for tests, saved and started through the API."""

CORE = "org.deltafi.core.action"


def action(type, name=None, join=None, **parameters):
    """An action's configuration. `type` may be short for a core one: "delay.Delay"."""
    is_short = type.count(".") == 1
    configuration = {
        "name": name or type.rpartition(".")[2],
        "type": f"{CORE}.{type}" if is_short else type,
        "parameters": parameters,
    }
    return configuration | ({"join": join} if join else {})


def source(stack, name, topic, *, state="RUNNING", **more):
    plan = {"name": name, "type": "REST_DATA_SOURCE", "topic": topic, **more}
    _save(stack, "saveRestDataSourcePlan", "dataSourcePlan", "RestDataSourcePlanInput", plan, state)


def timed(stack, name, topic, ingress, cron="0 * * * * *", *, state="RUNNING", **more):
    plan = {"name": name, "type": "TIMED_DATA_SOURCE", "topic": topic, **more}
    plan |= {"timedIngressAction": ingress, "cronSchedule": cron}
    _save(
        stack, "saveTimedDataSourcePlan", "dataSourcePlan", "TimedDataSourcePlanInput", plan, state
    )


def on_error(stack, name, topic, *, state="RUNNING", **more):
    plan = {"name": name, "type": "ON_ERROR_DATA_SOURCE", "topic": topic, **more}
    kind = "OnErrorDataSourcePlan"
    _save(stack, f"save{kind}", "dataSourcePlan", f"{kind}Input", plan, state)


def set_breaker(stack, sink, failures=None, probe_seconds=10):
    """With no `failures`, it is removed."""
    mutation = """mutation($name: String!, $it: CircuitBreakerInput) {
      changed: setDataSinkCircuitBreaker(name: $name, circuitBreaker: $it)
    }"""
    breaker = failures and {"failures": failures, "probeSeconds": probe_seconds}
    return stack.graphql(mutation, name=sink, it=breaker)["changed"]


def transform(stack, name, subscribe, publish, *actions, state="RUNNING", **more):
    """`subscribe` and `publish` are a topic, or a list of topics and rules; or publish rules."""
    plan = {
        "name": name,
        "type": "TRANSFORM",
        "subscribe": _rules(subscribe),
        "publish": publish if isinstance(publish, dict) else {"rules": _rules(publish)},
        "transformActions": list(actions),
        **more,
    }
    _save(
        stack, "saveTransformFlowPlan", "transformFlowPlan", "TransformFlowPlanInput", plan, state
    )


def sink(stack, name, subscribe, egress, *, state="RUNNING", **more):
    """`egress` is a URL to post to, or an action."""
    if isinstance(egress, str):
        egress = action("egress.HttpEgress", url=egress, metadataKey="Metadata", retryCount=0)
    plan = {
        "name": name,
        "type": "DATA_SINK",
        "subscribe": _rules(subscribe),
        "egressAction": egress,
        **more,
    }
    _save(stack, "saveDataSinkPlan", "dataSinkPlan", "DataSinkPlanInput", plan, state)


def set_state(stack, flow_type, name, state):
    """For example `set_state(stack, "DATA_SINK", "out", "PAUSED")`."""
    mutation = """mutation($type: FlowType!, $name: String!, $state: FlowState!) {
      setFlowState(flowType: $type, flowName: $name, flowState: $state)
    }"""
    return stack.graphql(mutation, type=flow_type, name=name, state=state)["setFlowState"]


def _rules(rules):
    listed = rules if isinstance(rules, list) else [rules]
    return [{"topic": rule} if isinstance(rule, str) else rule for rule in listed]


def _save(stack, mutation, argument, input_type, plan, state):
    """With `state=None` the flow is left as saving leaves it."""
    query = f"mutation($plan: {input_type}!) {{ {mutation}({argument}: $plan) {{ name }} }}"
    stack.graphql(query, plan={"description": plan["name"]} | plan)
    if state:
        set_state(stack, plan["type"], plan["name"], state)

"""Reading flows and topics, and changing a flow's state and settings."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import asdict

from domain.configuration import edit_flows, list_flows
from domain.configuration.builds import rebuild
from domain.configuration.configuration import Configuration
from domain.configuration.flows import CircuitBreaker, Flow, FlowState, RateLimit
from domain.configuration.plugins import SYSTEM
from domain.engine import breakers
from domain.errors import Refused
from domain.model.flow import FlowType
from domain.values import parse
from functions.api.binding import field, mutation, query
from functions.api.call import Call
from functions.api.flow_views import FlowView, by_type

SOURCE, TRANSFORM, SINK = FlowType.REST_DATA_SOURCE, FlowType.TRANSFORM, FlowType.DATA_SINK
Grouped = dict[str, list[Any]]


def _change(
    call: Call, type: FlowType, name: str, setter: Callable[[Flow, Any], bool], value: Any
) -> bool:
    return call.wiring.configuration.change(lambda c: setter(c.flow(type, name), value))


def _bind(type: FlowType, flow_type: str, short: str) -> None:
    """The fields that every type of flow has. DeltaFi calls their one argument name or flowName."""

    @query(f"get{flow_type}")
    def get(call: Call, name: str = "", flow_name: str = "") -> FlowView:
        configuration = call.wiring.configuration.current()
        return FlowView(configuration, configuration.flow(type, name or flow_name))

    @query(f"validate{flow_type}")
    def validate(call: Call, name: str = "", flow_name: str = "") -> FlowView:
        def apply(configuration: Configuration) -> FlowView:
            flow = configuration.flow(type, name or flow_name)
            rebuild(configuration, [flow])
            return FlowView(configuration, flow)

        return call.wiring.configuration.change(apply)

    @mutation(f"enable{short}TestMode")
    def enable_test_mode(call: Call, name: str = "", flow_name: str = "") -> bool:
        return _change(call, type, name or flow_name, edit_flows.set_test_mode, True)

    @mutation(f"disable{short}TestMode")
    def disable_test_mode(call: Call, name: str = "", flow_name: str = "") -> bool:
        return _change(call, type, name or flow_name, edit_flows.set_test_mode, False)

    if type not in (TRANSFORM, SINK):

        @mutation(f"set{short}MaxErrors")
        def set_max_errors(call: Call, name: str, max_errors: int) -> bool:
            return _change(call, type, name, edit_flows.set_max_errors, max_errors)

    if type in (SOURCE, SINK):

        @mutation(f"set{short}RateLimit", f"remove{short}RateLimit")
        def set_rate_limit(call: Call, name: str, rate_limit: dict[str, Any] | None = None) -> bool:
            limit = parse(rate_limit, RateLimit) if rate_limit else None
            return _change(call, type, name, edit_flows.set_rate_limit, limit)


_bind(SOURCE, "RestDataSource", "RestDataSource")
_bind(FlowType.TIMED_DATA_SOURCE, "TimedDataSource", "TimedDataSource")
_bind(FlowType.ON_ERROR_DATA_SOURCE, "OnErrorDataSource", "OnErrorDataSource")
_bind(TRANSFORM, "TransformFlow", "Transform")
_bind(SINK, "DataSink", "DataSink")


@mutation("setFlowState")
def set_flow_state(call: Call, flow_type: str, flow_name: str, flow_state: str) -> bool:
    return _change(
        call, FlowType(flow_type), flow_name, edit_flows.set_state, FlowState(flow_state)
    )


@mutation("setDataSinkCircuitBreaker")
def set_circuit_breaker(
    call: Call, name: str, circuit_breaker: dict[str, Any] | None = None
) -> bool:
    breaker = parse(circuit_breaker, CircuitBreaker) if circuit_breaker else None
    if breaker and call.wiring.configuration.current().flow(SINK, name).build.actions[0].function:
        raise Refused(
            f"The action of the data sink {name} is a plugin's, which cannot say that a fault is "
            "passing, so a breaker would never open. Use a resume policy."
        )
    return _change(call, SINK, name, edit_flows.set_circuit_breaker, breaker)


@field("DataSink", "circuitBreaker")
def circuit_breaker(view: FlowView, call: Call) -> dict[str, Any] | None:
    if view.flow.circuit_breaker is None:
        return None
    state = breakers.read(call.wiring, view.flow)
    return asdict(state) | asdict(view.flow.circuit_breaker) | {"open": state.opened is not None}


@mutation("setDataSinkExpectedAnnotations")
def set_expected_annotations(
    call: Call, flow_name: str, expected_annotations: Sequence[str | None] = ()
) -> bool:
    keys = [key for key in expected_annotations if key is not None]
    return _change(call, SINK, flow_name, edit_flows.set_expected_annotations, keys)


@mutation("setFlowStateByTags")
def set_flow_state_by_tags(call: Call, filter: dict[str, Any], flow_state: str) -> Grouped:
    def apply(configuration: Configuration) -> Grouped:
        flows = list(_to_change(configuration, filter, flow_state))
        for flow in flows:
            edit_flows.set_state(flow, FlowState(flow_state))
        return _grouped(configuration, flows)

    return call.wiring.configuration.change(apply)


@query("setFlowStateByTagsDryRun")
def dry_run(call: Call, filter: dict[str, Any], flow_state: str) -> Grouped:
    configuration = call.wiring.configuration.current()
    return _grouped(configuration, _to_change(configuration, filter, flow_state))


def _to_change(configuration: Configuration, filter: dict[str, Any], state: str) -> Iterable[Flow]:
    tags = parse(filter, list_flows.TagFilter)
    flows = list_flows.in_order(configuration)
    return (f for f in flows if tags.matches(f) and edit_flows.can_become(f, FlowState(state)))


@query("findFlowsByTags")
def find_flows_by_tags(call: Call, filter: dict[str, Any]) -> Grouped:
    return _where(call, parse(filter, list_flows.TagFilter).matches)


@query("getAllFlows")
def all_flows(call: Call) -> Grouped:
    return _where(call, lambda flow: True)


@query("getRunningFlows")
def running_flows(call: Call) -> Grouped:
    return _where(call, lambda flow: flow.state is FlowState.RUNNING)


@query("getFlowNames")
def flow_names(call: Call, state: str | None = None) -> Grouped:
    grouped = _where(call, lambda flow: state in (None, flow.state))
    return {key: [view.name for view in views] for key, views in grouped.items()}


@query("getFlows")
def flows_by_plugin(call: Call) -> list[dict[str, Any]]:
    configuration = call.wiring.configuration.current()
    flows = list_flows.in_order(configuration)
    owners = {None: SYSTEM} | {key: p.coordinates for key, p in configuration.plugins.items()}
    answer = []
    for key, coordinates in owners.items():
        grouped = _grouped(configuration, (flow for flow in flows if flow.plugin == key))
        answer.append(
            {f"{name}s": views for name, views in grouped.items()}
            | {
                "transform_flows": grouped["transform"],
                "source_plugin": coordinates,
                "variables": [each.shown() for each in configuration.variables_of(key)],
            }
        )
    return answer


def _where(call: Call, wanted: Callable[[Flow], bool]) -> Grouped:
    configuration = call.wiring.configuration.current()
    return _grouped(configuration, filter(wanted, list_flows.in_order(configuration)))


def _grouped(configuration: Configuration, flows: Iterable[Flow]) -> Grouped:
    grouped = by_type(FlowView(configuration, flow) for flow in flows)
    return {type.lower(): views for type, views in grouped.items()}


@query("getActionNamesByFamily")
def action_names_by_family(call: Call) -> list[dict[str, Any]]:
    flows = call.wiring.configuration.current().flows

    def names(type: FlowType) -> list[str]:
        return sorted({a.name for flow in flows.get(type, {}).values() for a in flow.build.actions})

    return [
        {"family": "INGRESS", "action_names": ["IngressAction"]},
        {"family": "TIMED_INGRESS", "action_names": names(FlowType.TIMED_DATA_SOURCE)},
        {"family": "TRANSFORM", "action_names": names(TRANSFORM)},
        {"family": "EGRESS", "action_names": names(SINK)},
    ]


@query("dataSourceErrorsExceeded")
def data_source_errors_exceeded(call: Call) -> list[dict[str, Any]]:
    return [
        {"name": flow.name, "curr_errors": errors, "max_errors": flow.max_errors}
        for flow in list_flows.in_order(call.wiring.configuration.current())
        if flow.state is FlowState.RUNNING
        and flow.max_errors >= 0
        and (errors := call.wiring.unacknowledged_errors(flow.name)) > flow.max_errors
    ]


@query("getAllTopics", "getTopics")
def topics(call: Call, names: list[str] | None = None) -> list[dict[str, Any]]:
    configuration = call.wiring.configuration.current()
    known = list_flows.topics(configuration)
    wanted = known if names is None else dict.fromkeys(names)
    return [
        {
            "name": topic.name,
            "publishers": [FlowView(configuration, f, r.condition) for f, r in topic.publishers],
            "subscribers": [FlowView(configuration, f, r.condition) for f, r in topic.subscribers],
        }
        for topic in (known.get(name) or list_flows.Topic(name) for name in wanted)
    ]


@query("getTopic")
def topic(call: Call, name: str) -> dict[str, Any]:
    return topics(call, [name])[0]

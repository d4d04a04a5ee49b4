"""Configurations and DeltaFiles for testing the rules, with no stack behind them."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from domain.configuration.configuration import Configuration
from domain.configuration.flows import Build, BuiltAction, Flow, FlowState
from domain.configuration.plans import (
    ActionConfiguration,
    DataSinkPlan,
    PublishRules,
    RestDataSourcePlan,
    Rule,
    TransformFlowPlan,
)
from domain.model.content import Segment
from domain.model.results import Egressed, Errored, Report, Transformed
from domain.rules.advance import advance
from domain.rules.record import record
from domain.rules.sources import Arrival, new_file

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)


def configured(**states):
    """The source `in`, then the transform `shape` (actions `one`, `two`), then sinks `a` and `b`.

    A flow is RUNNING unless a keyword gives its state, or None to leave it out.
    """

    def actions(*names):
        return [ActionConfiguration(name=name, type="test.Action") for name in names]

    plans = [
        RestDataSourcePlan(name="in", topic="raw"),
        TransformFlowPlan(
            name="shape",
            subscribe=[Rule(topic="raw")],
            transform_actions=actions("one", "two"),
            publish=PublishRules(rules=[Rule(topic="shaped")]),
        ),
        *(
            DataSinkPlan(name=name, subscribe=[Rule(topic="shaped")], egress_action=egress)
            for name, egress in zip("ab", actions("send", "send"), strict=True)
        ),
    ]
    configuration = Configuration()
    for plan in plans:
        if state := states.get(plan.name, "RUNNING"):
            build = Build(actions=[BuiltAction(name=a.name, type=a.type) for a in plan.actions])
            flow = Flow(plan=plan, build=build, state=FlowState(state))
            configuration.flows.setdefault(plan.type, {})[plan.name] = flow
    return configuration


def arrived(configuration, **metadata):
    arrival = Arrival(
        data_source="in", name="a.txt", media_type="text/plain", size=5, metadata=metadata
    )
    file = new_file(str(uuid4()), arrival, next(configuration.all_flows()), NOW)
    file.flows[0].actions[0].content[0].segments = [Segment(uuid="u", did=file.did, size=5)]
    advance(file, file.flows[0], configuration, NOW)
    return file


def flow_of(file, name):
    return next(flow for flow in file.flows if flow.name == name)


def report(file, name, result, configuration):
    record(file, flow_of(file, name), Report(result=result), configuration, NOW, NOW)


def at_the_sinks(configuration, **results):
    """A file that `shape` has passed on. A keyword is "sent", or the cause of a sink's error."""
    file = arrived(configuration, colour="red")
    for _ in range(2):
        content = file.content(flow_of(file, "shape"))
        report(file, "shape", Transformed(content=content), configuration)
    for sink, word in results.items():
        report(file, sink, Egressed() if word == "sent" else Errored(cause=word), configuration)
    return file


def story(file, name):
    """A flow's state, and then each of its actions with its state, as one line."""
    flow = flow_of(file, name)
    return " ".join([flow.state, *(f"{action.name}:{action.state}" for action in flow.actions)])

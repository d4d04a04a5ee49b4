"""Ways to look at the flows: by type, by tag, by topic, and as YAML."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import msgspec

from domain.configuration.configuration import Configuration
from domain.configuration.flows import Flow
from domain.configuration.plans import DataSinkPlan, DefaultBehavior, Rule
from domain.model.flow import FlowType
from domain.values import Value


class TagFilter(Value, kw_only=True):
    """An empty list is no constraint."""

    all: list[str] = []
    any: list[str] = []
    none: list[str] = []
    types: list[FlowType] = []

    def matches(self, flow: Flow) -> bool:
        tags = set(flow.plan.tags)
        return (
            tags.issuperset(self.all)
            and not (self.any and tags.isdisjoint(self.any))
            and tags.isdisjoint(self.none)
            and (not self.types or flow.type in self.types)
        )


@dataclass(frozen=True)
class Topic:
    name: str
    publishers: list[tuple[Flow, Rule]] = field(default_factory=list)
    subscribers: list[tuple[Flow, Rule]] = field(default_factory=list)


def in_order(configuration: Configuration) -> list[Flow]:
    """Sources, transforms, then sinks, each by name."""
    types = list(FlowType)
    return sorted(configuration.all_flows(), key=lambda flow: (types.index(flow.type), flow.name))


def topics(configuration: Configuration) -> dict[str, Topic]:
    found: dict[str, Topic] = {}
    for flow in in_order(configuration):
        for rule in _published(flow):
            found.setdefault(rule.topic, Topic(rule.topic)).publishers.append((flow, rule))
        for rule in flow.plan.subscribe:
            found.setdefault(rule.topic, Topic(rule.topic)).subscribers.append((flow, rule))
    return dict(sorted(found.items()))


def _published(flow: Flow) -> list[Rule]:
    if isinstance(flow.plan, DataSinkPlan):
        return []
    rules, default = flow.plan.publish.rules, flow.plan.publish.default_rule
    if default.default_behavior is DefaultBehavior.PUBLISH and default.topic:
        fallback = Rule(topic=default.topic)
        return rules if fallback in rules else [*rules, fallback]
    return rules


def as_yaml(flows: Iterable[Flow]) -> str:
    """One document for each plan, as the mutation that saves it takes it."""
    import yaml

    documents = map(as_input, flows)
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, explicit_start=True)


def as_input(flow: Flow) -> dict[str, Any]:
    return {"name": flow.name, "type": flow.type.value, **_written(flow.plan)}


def _written(value: Any) -> Any:
    """Unlike the stored form, this keeps the defaults that the API's inputs require."""
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return {name: _written(item) for name, item in fields if item not in (None, [], {})}
    if isinstance(value, list):
        return [_written(item) for item in value]
    return value.value if isinstance(value, Enum) else value

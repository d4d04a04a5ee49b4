import pytest
from msgspec.structs import replace

from domain import budget
from domain.configuration.plans import AnnotationConfig, PublishRules, Rule
from domain.errors import TooLarge
from domain.expressions.checks import checked
from domain.model.flow import FlowType
from domain.rules.route import route
from tests.support.rules import arrived, configured

SLOW = "a" * 22 + "!"
TO_SINKS = PublishRules(rules=[Rule(topic="shaped")])


def with_sinks(conditions):
    configuration = configured(b=None)
    sinks = configuration.flows[FlowType.DATA_SINK]
    sink = sinks.pop("a")
    for number, condition in enumerate(conditions):
        rules = [Rule(topic="shaped", condition=condition)]
        sinks[str(number)] = replace(
            sink, plan=replace(sink.plan, name=str(number), subscribe=rules)
        )
    return configuration


def test_slow_conditions_are_stopped_together_and_not_taken_for_false(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.05)
    configuration = with_sinks(f"metadata['k'] matches '(a|aa)+|{n}'" for n in range(8))
    with pytest.raises(budget.OverBudget, match="Routing was stopped"):
        route(TO_SINKS, configuration, {"k": "a" * 80 + "!"}, [])


def test_each_of_many_conditions_and_patterns_is_parsed_once(monkeypatch):
    configuration = with_sinks(f"metadata['k'] matches '{n}'" for n in range(1100))
    route(TO_SINKS, configuration, {"k": "7"}, [])
    parsed = checked.cache_info().misses
    monkeypatch.delattr("regex.compile")
    [(sink, _)] = route(TO_SINKS, configuration, {"k": "7"}, []).subscribers
    assert (sink.name, checked.cache_info().misses) == ("7", parsed)


def test_a_sources_annotation_patterns_are_stopped_together(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.05)
    configuration = configured()
    plan = configuration.flow(FlowType.REST_DATA_SOURCE, "in").plan
    plan.annotation_config = AnnotationConfig(metadata_patterns=["(a|aa)+"])
    with pytest.raises(TooLarge, match="metadataPatterns was stopped"):
        arrived(configuration, **{f"{SLOW}{n}": "" for n in range(300)})

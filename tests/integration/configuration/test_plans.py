import pytest
import yaml

from tests.support.flows import action, set_state, sink, source, transform

SAVE = (
    "mutation($plans: SystemFlowPlansInput!) { saveSystemFlowPlans(systemFlowPlansInput: $plans) }"
)
NAMES = "{ getFlowNames { restDataSource transform dataSink timedDataSource onErrorDataSource } }"
LISTS = {
    "REST_DATA_SOURCE": "restDataSources",
    "TRANSFORM": "transformPlans",
    "DATA_SINK": "dataSinkPlans",
}
SOURCE = {"name": "in", "type": "REST_DATA_SOURCE", "description": "", "topic": "a"}
DROP = action("egress.FilterEgress")


def names(stack):
    return {kind: found for kind, found in stack.graphql(NAMES)["getFlowNames"].items() if found}


def export(stack):
    return stack.graphql("{ exportConfigAsYaml }")["exportConfigAsYaml"]


def test_saving_again_keeps_the_state_and_every_setting(stack):
    source(stack, "in", "a")
    sink(stack, "out", "a", DROP, state="PAUSED")
    settings = """mutation {
      a: setRestDataSourceMaxErrors(name: "in", maxErrors: 3)
      b: setRestDataSourceRateLimit(name: "in", rateLimit: {unit: FILES, maxAmount: 5, durationSeconds: 2})
      c: enableRestDataSourceTestMode(name: "in")
      d: setDataSinkRateLimit(name: "out", rateLimit: {unit: BYTES, maxAmount: 9000000000, durationSeconds: 1})
      e: setDataSinkExpectedAnnotations(flowName: "out", expectedAnnotations: ["z", "a", null, "z"])
    }"""  # noqa: E501
    assert set(stack.graphql(settings).values()) == {True}
    assert set(stack.graphql(settings).values()) == {False}

    source(stack, "in", "b", state=None)
    sink(stack, "out", "b", DROP, state=None)

    assert stack.graphql("""{
      getRestDataSource(name: "in") {
        topic maxErrors rateLimit { maxAmount } flowStatus { state testMode }
      }
      getDataSink(flowName: "out") { expectedAnnotations rateLimit { unit } flowStatus { state } }
    }""") == {
        "getRestDataSource": {
            "topic": "b",
            "maxErrors": 3,
            "rateLimit": {"maxAmount": 5},
            "flowStatus": {"state": "RUNNING", "testMode": True},
        },
        "getDataSink": {
            "expectedAnnotations": ["a", "z"],
            "rateLimit": {"unit": "BYTES"},
            "flowStatus": {"state": "PAUSED"},
        },
    }
    lift = """mutation {
      removeRestDataSourceRateLimit(name: "in") removeDataSinkRateLimit(name: "out")
      disableRestDataSourceTestMode(name: "in") setDataSinkExpectedAnnotations(flowName: "out")
    }"""
    assert set(stack.graphql(lift).values()) == {True}
    assert set(stack.graphql(lift).values()) == {False}


def test_a_bad_setting_is_refused_with_its_cause(stack):
    source(stack, "in", "a")
    sink(stack, "out", "a", DROP)
    zero = "{unit: FILES, maxAmount: 0, durationSeconds: 1}"
    for mutation, cause in {
        'setRestDataSourceMaxErrors(name: "in", maxErrors: -2)': "or -1 for no limit",
        f'setDataSinkRateLimit(name: "out", rateLimit: {zero})': "1 or more",
        'setDataSinkExpectedAnnotations(flowName: "out", expectedAnnotations: [" "])': "blank",
        'enableTransformTestMode(flowName: "in")': "The transform named in is not installed",
    }.items():
        assert cause in stack.graphql_error(f"mutation {{ {mutation} }}")


def test_one_bad_plan_saves_none(stack):
    timed = SOURCE | {"name": "hourly", "type": "TIMED_DATA_SOURCE", "timedIngressAction": DROP}
    for plans, cause in [
        ({"restDataSources": [SOURCE, SOURCE | {"name": "b", "topic": ""}]}, "cannot be blank"),
        ({"restDataSources": [SOURCE, SOURCE]}, "2 plans for the rest data source named in"),
        (
            {"restDataSources": [SOURCE], "timedDataSources": [timed]},
            "Cannot add timed data source plan, cron schedule is missing",
        ),
    ]:
        assert cause in stack.graphql_error(SAVE, plans=plans)
        assert names(stack) == {}


def test_a_running_flow_is_removed_only_once_it_is_stopped(stack):
    remove = 'mutation { removeRestDataSourcePlan(name: "in") }'
    source(stack, "in", "a")
    assert "Stop it, then remove it" in stack.graphql_error(remove)
    assert set_state(stack, "REST_DATA_SOURCE", "in", "STOPPED") is True
    assert set_state(stack, "REST_DATA_SOURCE", "in", "STOPPED") is False
    assert stack.graphql(remove) == {"removeRestDataSourcePlan": True}
    assert stack.graphql(remove) == {"removeRestDataSourcePlan": False}
    assert names(stack) == {}


def test_an_export_saves_back_unchanged(stack):
    config = {"annotations": {"no": "on"}, "metadataPatterns": ["x\\..*"], "discardPrefix": "x."}
    source(stack, "Årsbok", "a", description="", metadata={"n": "007"}, annotationConfig=config)
    merge = action("merge.Merge", join={"maxAge": "PT1M", "maxNum": 2}, note="${LATER}\n", no=None)
    publish = {"rules": [{"topic": "b"}], "defaultRule": {"defaultBehavior": "ERROR", "topic": "c"}}
    rule = {"topic": "a", "condition": "metadata['n'] == '007'"}
    transform(stack, "t", [rule], publish, merge, state=None, tags=["x"])
    sink(stack, "out", "b", DROP, state=None)
    before = export(stack)
    documents = list(yaml.safe_load_all(before))
    assert documents[1]["transformActions"][0]["parameters"] == {"note": "${LATER}\n", "no": None}
    set_state(stack, "REST_DATA_SOURCE", "Årsbok", "STOPPED")
    stack.graphql("""mutation {
      removeRestDataSourcePlan(name: "Årsbok") removeTransformFlowPlan(name: "t")
      removeDataSinkPlan(name: "out")
    }""")
    assert export(stack) == ""

    stack.graphql(SAVE, plans={LISTS[plan["type"]]: [plan] for plan in documents})

    assert export(stack) == before
    plan = stack.graphql('{ getRestDataSourcePlan(planName: "Årsbok") { metadata } }')
    assert plan["getRestDataSourcePlan"] == {"metadata": {"n": "007"}}


def test_tags_select_flows_and_an_invalid_one_is_not_started(stack):
    source(stack, "in", "a", state=None, tags=["eu", "live"])
    source(stack, "test", "a", state=None, tags=["eu", "test"])
    sink(stack, "out", "a", DROP, state=None, tags=["eu"])
    sink(stack, "broken", "a", action("com.example.Missing"), state=None, tags=["eu"])

    def selected(operation, field, more="", **filter):
        query = f"""{operation}($filter: FlowTagFilter!) {{
          found: {field}(filter: $filter {more}) {{ restDataSource {{ name }} dataSink {{ name }} }}
        }}"""
        found = stack.graphql(query, filter=filter)["found"]
        return [flow["name"] for flows in found.values() for flow in flows]

    assert selected("query", "findFlowsByTags", all=["eu", "live"]) == ["in"]
    assert selected("query", "findFlowsByTags", any=["test", "live"]) == ["in", "test"]
    assert selected("query", "findFlowsByTags", types=["DATA_SINK"]) == ["broken", "out"]
    start = {"more": "flowState: RUNNING", "any": ["eu"], "none": ["test"]}
    assert selected("query", "setFlowStateByTagsDryRun", **start) == ["in", "out"]
    assert selected("mutation", "setFlowStateByTags", **start) == ["in", "out"]
    assert selected("mutation", "setFlowStateByTags", **start) == []
    assert stack.graphql("""{
      getFlowNames(state: STOPPED) { restDataSource dataSink } getRunningFlows { dataSink { name } }
    }""") == {
        "getFlowNames": {"restDataSource": ["test"], "dataSink": ["broken"]},
        "getRunningFlows": {"dataSink": [{"name": "out"}]},
    }
    with pytest.raises(AssertionError, match="Flow: broken cannot be started until configuration"):
        set_state(stack, "DATA_SINK", "broken", "RUNNING")


def test_topics_show_who_publishes_and_subscribes(stack):
    source(stack, "in", "a")
    publish = {
        "rules": [{"topic": "b"}],
        "defaultRule": {"defaultBehavior": "PUBLISH", "topic": "rest"},
    }
    transform(stack, "t", [{"topic": "a", "condition": "true"}], publish, state="PAUSED")
    answer = stack.graphql("""{
      getAllTopics { name publishers { name } }
      getTopic(name: "a") { subscribers { name type state valid condition pluginReady } }
      getTopics(names: ["unknown"]) { name subscribers { name } }
    }""")
    publishers = {t["name"]: [p["name"] for p in t["publishers"]] for t in answer["getAllTopics"]}
    assert publishers == {"a": ["in"], "b": ["t"], "rest": ["t"]}
    [subscriber] = answer["getTopic"]["subscribers"]
    assert list(subscriber.values()) == ["t", "TRANSFORM", "PAUSED", True, "true", True]
    assert answer["getTopics"] == [{"name": "unknown", "subscribers": []}]


def test_a_source_over_its_error_limit_is_listed(stack):
    exceeded = "{ found: dataSourceErrorsExceeded { name currErrors maxErrors } }"
    source(stack, "in", "nobody-subscribes")
    stack.graphql('mutation { setRestDataSourceMaxErrors(name: "in", maxErrors: 1) }')
    stack.ingest("in")
    stack.settle()
    assert stack.graphql(exceeded)["found"] == []
    stack.ingest("in")
    stack.run_for(10)
    assert stack.graphql(exceeded)["found"] == [{"name": "in", "currErrors": 2, "maxErrors": 1}]

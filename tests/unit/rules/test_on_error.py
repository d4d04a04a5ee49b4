import pytest

from domain import limits
from domain.configuration.flows import Build, Flow, FlowState
from domain.configuration.plans import OnErrorDataSourcePlan
from domain.model.deltafile import Lineage
from domain.model.results import Errored, Filtered
from domain.rules.on_error import error_file
from domain.rules.resume import ResumeMetadata, resume
from domain.values import parse
from tests.support.rules import LATER, at_the_sinks, configured, flow_of, report

FAILURE = Errored(cause="Timed out", context="after 5 s", annotations={"team": "fx"})


def with_source(state="RUNNING", **fields):
    configuration = configured()
    plan = parse({"name": "alarm", "topic": "alarms", **fields}, OnErrorDataSourcePlan)
    source = Flow(plan=plan, build=Build(), state=FlowState(state))
    configuration.flows[plan.type] = {"alarm": source}
    return configuration, source


def failed(configuration, result=FAILURE, lineage=None):
    file = at_the_sinks(configuration)
    file.lineage = lineage
    report(file, "a", result, configuration)
    return file


@pytest.mark.parametrize(
    ("fields", "fires"),
    [
        ({}, True),
        ({"errorMessageRegex": ""}, True),
        ({"errorMessageRegex": "Timed.*"}, True),
        ({"errorMessageRegex": "Timed"}, False),
        ({"sourceFilters": [{"flowName": "b"}, {"flowType": "DATA_SINK"}]}, True),
        ({"sourceFilters": [{"flowName": "a", "actionName": "other"}]}, False),
        ({"sourceFilters": [{"actionName": "send", "actionClass": "test.Action"}]}, True),
        ({"metadataFilters": [{"key": "colour", "value": "red"}]}, True),
        ({"metadataFilters": [{"key": "colour", "value": "blue"}]}, False),
        ({"annotationFilters": [{"key": "team", "value": "fx"}]}, True),
        ({"annotationFilters": [{"key": "team", "value": "fx"}, {"key": "x", "value": ""}]}, False),
        ({"state": "PAUSED"}, True),
        ({"state": "STOPPED"}, False),
    ],
)
def test_a_source_is_owed_a_file_if_every_filter_passes(fields, fires):
    assert len(failed(with_source(**fields)[0]).owed_on_error()) == fires


@pytest.mark.parametrize(
    ("result", "lineage"),
    [
        (Filtered(cause="spam"), None),
        (Errored(cause="Unable to resolve templated action parameter"), None),
        (FAILURE, Lineage(family="f", on_error=True)),
    ],
)
def test_what_makes_no_file(result, lineage):
    assert not failed(with_source()[0], result, lineage).owed_on_error()


def test_the_file_shows_the_action_as_it_failed_even_after_a_resume():
    configuration, source = with_source(
        metadata={"from": "plan", "onError.sourceName": "loses"},
        includeSourceMetadataRegex=["col.*"],
        sourceMetadataPrefix="was.",
        includeSourceAnnotationsRegex=["te.*"],
    )
    file = failed(configuration)
    resume(file, [ResumeMetadata(metadata={"colour": "blue"})], configuration, LATER)
    [did] = file.owed_on_error()

    child = error_file(file, did, source, LATER)

    [first] = child.flows
    assert child.metadata(first) == {
        "from": "plan",
        "was.colour": "red",
        "onError.sourceFlowName": "a",
        "onError.sourceFlowType": "DATA_SINK",
        "onError.sourceActionName": "send",
        "onError.sourceActionType": "EGRESS",
        "onError.errorCause": "Timed out",
        "onError.errorContext": "after 5 s",
        "onError.sourceDid": file.did,
        "onError.sourceName": "a.txt",
        "onError.sourceDataSource": "in",
        "onError.eventTimestamp": "2026-03-02T09:00:00.000Z",
    }
    assert (child.name, child.annotations) == ("onError:a.txt", {"source.team": "fx"})
    assert [each.tags for each in child.content(first)] == [["errored"], ["original"]]
    assert (child.ingress_bytes, child.total_bytes, child.parent_dids) == (10, 0, [file.did])
    assert first.depth == flow_of(file, "a").depth + 1


def test_metadata_that_would_not_fit_is_left_out_with_a_warning():
    configuration, source = with_source(includeSourceMetadataRegex=[".*"])
    file = failed(configuration)
    file.flows[0].actions[0].metadata["big"] = "x" * (limits.METADATA_BYTES - 20)

    child = error_file(file, *file.owed_on_error(), source, LATER)

    assert "big" not in child.metadata(child.flows[0])
    assert child.metadata(child.flows[0])["onError.errorCause"] == "Timed out"
    assert "bytes of metadata" in child.messages[0].message

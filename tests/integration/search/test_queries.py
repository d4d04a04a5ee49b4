from unittest.mock import patch

import pytest

from domain.model.flow import FlowType
from domain.search.filters import AnnotationFilter
from functions.api.scalars import format_time
from functions.wiring.core import wiring
from tests.integration.search.naive import assert_index_equals_recount
from tests.integration.search.samples import at, deltafile, dids_in, flow, found, search, store
from tests.support import flows


@pytest.mark.parametrize(
    ("pattern", "value", "matches"),
    [
        (None, "", True),
        ("", "", True),
        ("", "a", False),
        ("!", "a", True),
        ("!*", "a", False),
        ("a*a", "a", False),
        ("a*b*b", "ab", False),
        ("a*b*b", "a\nbb", True),
        ("a_%[b]", "a_%[b]", True),
        ("a_%", "abc", False),
        ("!!a", "!a", False),
    ],
)
def test_only_a_star_and_a_leading_bang_are_special_in_an_annotation(pattern, value, matches):
    assert AnnotationFilter(key="k", value=pattern).matches({"k": value}) is matches
    assert not AnnotationFilter(key="k", value=pattern).matches({"other": value})


def test_a_real_file_is_found_at_each_step_of_its_way(stack, listener):
    flows.source(stack, "in", "raw")
    flows.transform(stack, "clean", "raw", "done", flows.action("delay.Delay"))
    flows.sink(stack, "out", "done", listener.url, state="PAUSED")
    did = stack.ingest("in")
    stack.index()
    assert found(stack, stage="IN_FLIGHT", transforms=["clean"]) == [did]
    oldest = stack.graphql("{ deltaFileStats { oldestInFlightDid } }")
    assert oldest == {"deltaFileStats": {"oldestInFlightDid": did}}
    stack.settle()
    assert found(stack, pausedFlow={"type": "DATA_SINK", "name": "out"}) == [did]
    assert_index_equals_recount(stack, [stack.deltafile(did)])
    flows.set_state(stack, "DATA_SINK", "out", "RUNNING")
    stack.run_for(5)
    assert found(stack, stage="COMPLETE", dataSinks=["out"], egressed=True) == [did]
    assert_index_equals_recount(stack, [stack.deltafile(did)])


def test_the_last_queries_give_the_newest_first(stack):
    errored = deltafile(flow("clean", "ERROR", cause="No", time=at(5)), time=at(1), name="a")
    changed = deltafile(time=at(2), modified=at(9), name="a")
    newest = deltafile(time=at(3), name="A")
    store(stack, errored, changed, newest)
    answer = stack.graphql("""{
      lastCreated(last: 2) { did } lastModified { did } lastErrored { did }
      lastWithName(name: "a") { did } none: lastWithName(name: "b") { did } }""")
    assert answer == {
        "lastCreated": [{"did": newest.did}, {"did": changed.did}],
        "lastModified": [{"did": file.did} for file in (changed, errored, newest)],
        "lastErrored": [{"did": errored.did}],
        "lastWithName": {"did": changed.did},
        "none": None,
    }


def test_a_lagging_index_returns_no_file_that_has_stopped_matching(stack):
    files = [
        deltafile(flow("clean", "IN_FLIGHT", time=at(n)), time=at(n), name="a") for n in range(8)
    ]
    store(stack, *files)
    files[0].cancelled = True
    files[0].flows[1] = flow("clean", "CANCELLED", number=1)
    store(stack, files[0], index=False)
    for file in files[2:]:
        wiring().deltafiles.delete(file)
    assert dids_in(search(stack, filter={"stage": "IN_FLIGHT"}, limit=2)) == [files[1].did]
    assert stack.graphql(
        '{ lastWithName(name: "a") { did } deltaFileStats { oldestInFlightDid } }'
    ) == {
        "lastWithName": {"did": files[1].did},
        "deltaFileStats": {"oldestInFlightDid": files[1].did},
    }


def test_the_unions_gather_each_value_once(stack):
    def failed(name, added, **of_file):
        step = flow(name, "ERROR", type=FlowType.DATA_SINK, cause="No", metadata=added)
        return deltafile(step, **of_file)

    dids = store(
        stack,
        failed("out", {"Step": "1"}, metadata={"k": "a"}),
        failed("out", {}, metadata={"k": "b"}),
        deltafile(metadata={"k": "a", "fine": "yes"}),
    )
    query = """query($dids: [UUID!]!) { sourceMetadataUnion(dids: $dids) { key values }
      errorMetadataUnion(dids: $dids) { flow flowType action keyVals { key values } } }"""
    both = {"key": "k", "values": ["a", "b"]}
    assert stack.graphql(query, dids=[*dids, deltafile().did]) == {
        "sourceMetadataUnion": [{"key": "fine", "values": ["yes"]}, both],
        "errorMetadataUnion": [
            {
                "flow": "out",
                "flowType": "DATA_SINK",
                "action": "send",
                "keyVals": [{"key": "Step", "values": ["1"]}, both],
            }
        ],
    }


def test_the_reply_says_which_index_was_the_narrowest_and_what_it_cost(stack):
    common = [deltafile(time=at(n), annotations={"k": "v"}) for n in range(1, 70)]
    store(stack, deltafile(source="rare", annotations={"k": "v"}), *common)
    filter = {"annotations": [{"key": "k", "value": "v"}], "dataSources": ["rare"]}
    (usage,) = search(stack, filter=filter, limit=1)["extensions"]["search"]
    assert (usage["field"], usage["index"], usage["recordsRead"]) == ("deltaFiles", "source", 1)
    assert 1 < usage["rowsRead"] < 60

    with patch("domain.search.reading.BUDGET_ROWS", 1):
        reply = search(stack, filter={"nameFilter": {"name": "none"}}, limit=1)
    cursor = reply["data"]["deltaFiles"]["nextCursor"]
    assert [error["extensions"] for error in reply["errors"]] == [
        {"code": "BAD_REQUEST"},
        {"code": "READ_BUDGET", "nextCursor": cursor},
    ]
    assert "leave out `totalCount`" in reply["errors"][0]["message"]

    with patch("domain.search.counting.MOST_COUNTED", 20):
        reply = search(stack, filter={"dataSources": ["orders"]}, limit=1)
    assert reply["data"]["deltaFiles"]["totalCount"] == 20


def test_many_terms_share_the_rows_that_are_read_at_once(stack, monkeypatch):
    monkeypatch.setattr("domain.search.walk.MOST_ROWS_AT_ONCE", 400)
    sources = ["a", "b", "c", "d", "e"]
    stack.calls.clear()

    search(stack, filter={"dataSources": sources}, limit=10_000)

    assert sum(call.params["Limit"] for call in stack.calls if call.operation == "Query") == 400


def test_a_bound_on_created_also_ends_a_walk_by_modified(stack):
    store(stack, deltafile(time=at(0)), deltafile(time=at(1000)))
    reply = search(stack, filter={"createdAfter": format_time(at(999))})
    assert len(dids_in(reply)) == reply["extensions"]["search"][0]["rowsRead"] == 1


def test_a_summary_out_of_budget_is_refused_and_not_cut_short(stack):
    store(stack, deltafile(flow("clean", "ERROR", cause="No")))
    with patch("domain.search.reading.BUDGET_ROWS", 0):
        assert "modifiedAfter" in stack.graphql_error("{ errorSummaryByMessage { count } }")


def test_deprecated_summary_fields_are_null(stack):
    store(stack, deltafile(flow("clean", "FILTERED", cause="No")))
    query = "{ filteredSummaryByMessage { countPerMessage { flow type dids flows { dids } } } }"
    (group,) = stack.graphql(query)["filteredSummaryByMessage"]["countPerMessage"]
    assert group == {"flow": None, "type": None, "dids": None, "flows": [{"dids": None}]}


def test_a_page_too_large_for_lambda_says_to_lower_the_limit(stack):
    store(stack, *(deltafile(flow("clean", "ERROR", cause="x" * 100_000)) for _ in range(4)))
    causes = " ".join(f"c{n}: errorCause" for n in range(12))
    query = "{ deltaFiles { deltaFiles { flows { actions { %s } } } } }"
    assert "Lower `limit`" in stack.graphql_error(query % causes)


def test_bad_arguments_are_refused_with_the_cause(stack):
    store(stack, deltafile(), deltafile())
    cursor = search(stack, limit=1)["data"]["deltaFiles"]["nextCursor"]
    for arguments, message in [
        ({"orderBy": {"field": "size", "direction": "ASC"}}, "Use modified, created, ingressBytes"),
        ({"offset": -1}, "cannot be negative"),
        ({"after": "é"}, "`nextCursor` of an earlier page"),
        ({"after": cursor[:-8]}, "`nextCursor` of an earlier page"),
        ({"after": cursor, "orderBy": {"field": "name", "direction": "ASC"}}, "modified DESC"),
    ]:
        assert message in search(stack, **arguments)["errors"][0]["message"]


def test_bounds_that_nothing_can_meet_find_nothing(stack):
    store(stack, deltafile(time=at(1)))
    assert found(stack, modifiedBefore="1960-01-01T00:00:00Z") == []
    assert found(stack, modifiedAfter="9999-12-31T00:00:00Z") == []
    assert found(stack, modifiedAfter=format_time(at(2)), modifiedBefore=format_time(at(0))) == []
    assert len(found(stack, modifiedBefore="2026-03-01T00:00:01.000001Z")) == 1

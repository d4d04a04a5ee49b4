from unittest.mock import patch

import pytest

from domain.model.flow import FlowType
from domain.search.filters import AnnotationFilter, DeltaFilesFilter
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
    wanted = DeltaFilesFilter(annotations=[AnnotationFilter(key="k", value=pattern)])
    assert wanted.matches(deltafile(annotations={"k": value})) is matches
    assert not wanted.matches(deltafile(annotations={"other": value}))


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


@pytest.mark.parametrize("merged", [False, True])
def test_the_last_queries_give_the_newest_first(stack, merged):
    errored = deltafile(flow("clean", "ERROR", cause="No", time=at(5)), time=at(1), name="a")
    changed = deltafile(time=at(2), modified=at(9), name="a")
    newest = deltafile(time=at(3), name="A")
    store(stack, errored, changed, newest)
    if merged:
        stack.merge()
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


def test_the_reply_says_who_answered_and_what_it_cost(stack):
    errored = deltafile(flow("clean", "ERROR", cause="No"))
    store(stack, errored, *(deltafile(time=at(n)) for n in range(1, 30)))
    stack.merge()
    for filter, index in [({"dataSources": ["orders"]}, "history"), ({"stage": "ERROR"}, "recent")]:
        (usage,) = search(stack, filter=filter, limit=1, counted=False)["extensions"]["search"]
        assert (usage["field"], usage["index"], usage["recordsRead"]) == ("deltaFiles", index, 1)

    with patch("domain.search.pages.MOST_COUNTED", 20):
        assert search(stack, limit=1)["data"]["deltaFiles"]["totalCount"] == 20


def test_a_search_that_one_invocation_cannot_finish_goes_on_by_cursor(stack, monkeypatch):
    dids = store(stack, *(deltafile(time=at(day * 86_400), name=f"day {day}") for day in range(3)))
    stack.merge()
    monkeypatch.setattr("infra.history.table.ROWS_AT_FIRST", 1)
    monkeypatch.setattr("infra.history.table.ROWS_AT_ONCE", 1)
    oldest = {"nameFilter": {"name": "day 0"}}
    assert found(stack, **oldest) == dids[:1]

    monkeypatch.setattr("domain.search.reading.BUDGET_RECORDS", 0)
    reply = search(stack, filter=oldest)
    cursor = reply["data"]["deltaFiles"]["nextCursor"]
    assert [error["extensions"] for error in reply["errors"]] == [
        {"code": "BAD_REQUEST"},
        {"code": "READ_BUDGET", "nextCursor": cursor},
    ]
    assert "leave out `totalCount`" in reply["errors"][0]["message"]
    cursor = search(stack, filter=oldest, after=cursor)["data"]["deltaFiles"]["nextCursor"]
    assert dids_in(search(stack, filter=oldest, after=cursor)) == dids[:1]


@pytest.mark.parametrize("listed", [False, True])
def test_a_page_with_no_real_limit_holds_few_bytes_and_says_how_to_go_on(
    stack, monkeypatch, listed
):
    monkeypatch.setattr("domain.search.pages.PAGE_BYTES", 250_000)
    files = [deltafile(time=at(-n), metadata={"large": "x" * 100_000}) for n in range(7)]
    dids = store(stack, *files)
    arguments = {"limit": 2_000_000_000, "filter": {"dids": dids if listed else []}}

    reply = search(stack, **arguments)

    assert dids_in(reply) == dids[:3]
    assert listed or reply["extensions"]["search"][0]["recordsRead"] == 3
    (error,) = reply["errors"]
    assert "go on with `nextCursor` as `after`" in error["message"]
    assert dids_in(search(stack, **arguments, after=error["extensions"]["nextCursor"])) == dids[3:6]


@pytest.mark.parametrize("merged", [False, True])
def test_composed_and_decomposed_accents_are_the_same_in_names_and_causes(stack, merged):
    spellings = ["Caf\u00e9", "Cafe\u0301"]
    files = [
        deltafile(flow("a", "ERROR", cause=text), flow("b", "FILTERED", cause=text), name=text)
        for text in spellings
    ]
    dids = sorted(store(stack, *files), reverse=True)
    if merged:
        with patch("domain.search.upkeep.TROUBLED_BYTES", 0):
            stack.merge()
    summary = "query($f: ErrorSummaryFilter) { errorSummaryByMessage(filter: $f) { %s } }"
    for text in spellings:
        assert found(stack, nameFilter={"name": text}) == dids
        assert found(stack, nameFilter={"name": text.upper(), "caseSensitive": False}) == dids
        assert found(stack, errorCause=text) == found(stack, filteredCause=text) == dids
        groups = stack.graphql(summary % "countPerMessage { message }", f={"errorCause": text})
        assert groups["errorSummaryByMessage"]["countPerMessage"] == [
            {"message": stored} for stored in sorted(spellings)
        ]


def test_text_that_looks_like_sql_is_only_text(stack):
    texts = ["' OR '1'='1", "'); DROP TABLE files; --", "\\", "%_", "a\x00b", '"', "$1", "\n"]
    files = [
        deltafile(flow(text, "ERROR", cause=text), name=text, source=text, annotations={text: text})
        for text in texts
    ]
    store(stack, *files)
    with patch("domain.search.upkeep.TROUBLED_BYTES", 0):
        stack.merge()
    for text, file in zip(texts, files, strict=True):
        assert [file.did] == found(
            stack,
            nameFilter={"name": text},
            dataSources=[text],
            transforms=[text],
            annotations=[{"key": text, "value": text}] * 100,
            errorCause=text,
            exactErrorCause=text,
        )
    too_many = {"annotations": [{"key": "k"}] * 101}
    assert "at most 100 annotations" in search(stack, filter=too_many)["errors"][0]["message"]


def test_a_summary_with_too_many_groups_is_refused_and_not_cut_short(stack):
    store(stack, deltafile(flow("clean", "FILTERED", cause="No")))
    stack.merge()
    with patch("infra.history.table.MOST_GROUPS", 1):
        assert "modifiedAfter" in stack.graphql_error("{ filteredSummaryByMessage { count } }")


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


@pytest.mark.parametrize("merged", [False, True])
def test_bounds_that_nothing_can_meet_find_nothing(stack, merged):
    store(stack, deltafile(time=at(1)))
    if merged:
        stack.merge()
    assert len(found(stack, totalBytesMin=-(2**63), totalBytesMax=2**63 - 1)) == 1
    assert found(stack, modifiedBefore="1960-01-01T00:00:00Z") == []
    assert found(stack, modifiedAfter="9999-12-31T00:00:00Z") == []
    assert found(stack, modifiedAfter=format_time(at(2)), modifiedBefore=format_time(at(0))) == []
    assert len(found(stack, modifiedBefore="2026-03-01T00:00:01.000001Z")) == 1

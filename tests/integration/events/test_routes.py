import json
from datetime import timedelta

import pytest

from tests.support import flows
from tests.support.plugins import define_variables, set_values

PATH = "/api/v2/events"


def post(stack, **event):
    stack.clock.advance(1)
    return stack.request("POST", PATH, body=json.dumps({"severity": "info"} | event))


def summaries(stack, query=""):
    return [event["summary"] for event in stack.request("GET", PATH + query).json()]


def test_an_event_is_added_read_acknowledged_and_deleted(stack):
    event = post(stack, summary="Maintenance", notification=True).json()
    own = f"{PATH}/{event['id']}"

    assert stack.request("GET", own).json() == event
    assert (event["acknowledged"], event["content"]) == (False, None)
    assert stack.request("PUT", f"{own}/acknowledge").json()["acknowledged"]
    assert summaries(stack, "?acknowledged=false") == []
    assert not stack.request("PUT", f"{own}/unacknowledge").json()["acknowledged"]
    assert stack.request("DELETE", own).json() == event
    gone = stack.request("GET", own)
    assert (gone.status, gone.json()["error"]) == (404, f"Event with ID '{event['id']}' not found.")


def test_the_list_is_newest_first_and_covers_a_day_unless_asked(stack):
    old = post(stack, summary="old").json()
    stack.clock.advance(timedelta(days=2))
    for name in "abc":
        post(stack, summary=name, source="x" if name == "b" else "y")

    assert summaries(stack) == ["c", "b", "a"]
    assert summaries(stack, "?source=y&offset=1") == ["a"]
    assert summaries(stack, f"?start={old['timestamp']}") == ["c", "b", "a"]
    assert summaries(stack, "?start=2000-01-01T00:00:00Z&size=9") == ["c", "b", "a", "old"]
    counted = stack.request("GET", f"{PATH}/with-count?offset=1&size=1").json()
    assert (counted["offset"], counted["count"], counted["totalCount"]) == (1, 1, 3)

    stack.clock.advance(timedelta(days=29))
    assert "old" not in summaries(stack, "?start=2000-01-01T00:00:00Z")
    assert stack.request("GET", f"{PATH}/{old['id']}").status == 404


@pytest.mark.parametrize(
    "query", ["size=0", "severity=bad", "start=2026-01-01T00:00:00", "colour=red"]
)
def test_a_bad_query_names_its_field(stack, query):
    reply = stack.request("GET", f"{PATH}?{query}")
    assert (reply.status, query.partition("=")[0] in reply.text) == (400, True)


def test_a_change_of_configuration_says_who_and_what_but_no_value(stack):
    flows.source(stack, "in", "raw", state=None)
    define_variables(stack, {"name": "key", "masked": True, "required": False})
    stack.clock.advance(1)
    set_values(stack, key="s3cret")
    stack.clock.advance(1)
    pause = (
        'mutation { setFlowState(flowType: REST_DATA_SOURCE, flowName: "in", flowState: PAUSED) }'
    )
    for _ in range(2):
        stack.graphql(pause, user="night-shift")

    latest, before, *rest = summaries(stack)
    assert latest == "night-shift set the state of the rest data source in to PAUSED"
    assert (before.endswith(" changed the variable key"), len(rest)) == (True, 2)
    assert "s3cret" not in stack.request("GET", PATH).text

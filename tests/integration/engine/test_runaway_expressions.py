"""Conditions and templates that together take too long end as an error that can be resumed."""

import pytest

from domain import budget
from tests.support import flows

RUNAWAY = {"Metadata": '{"k": "' + "a" * 80 + '!"}'}


@pytest.fixture(autouse=True)
def _short_budget(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.3)


def last_action(stack, did):
    return stack.deltafile(did).flows[-1].actions[-1]


def test_runaway_conditions_keep_the_file_and_send_it_nowhere(stack, listener):
    flows.source(stack, "in", "raw")
    rules = [
        {"topic": "raw", "condition": f"metadata['k'] matches '(a|aa)+|{n}'"} for n in range(8)
    ]
    flows.sink(stack, "out", rules, listener.url)
    did = stack.ingest("in", b"data", headers=RUNAWAY)
    assert last_action(stack, did).error_cause == "Routing took too long"

    flows.sink(stack, "out", "raw", listener.url)
    stack.graphql("mutation($dids: [UUID!]!) { resume(dids: $dids) { success } }", dids=[did])
    stack.settle()
    assert listener.delivered == [b"data"]


def test_the_templates_of_an_action_share_one_limit(stack):
    flows.source(stack, "in", "raw")
    slow = dict.fromkeys(map(str, range(300)), "{{ '" + "a" * 23 + "!' matches '(a|aa)+' }}")
    action = flows.action("metadata.ModifyMetadata", addOrModifyMetadata=slow)
    flows.transform(stack, "shape", "raw", "done", action)
    did = stack.ingest("in")
    stack.settle()
    assert "Resolving the templates was stopped" in last_action(stack, did).error_context

"""The policies API, and errors that resume by themselves."""

from datetime import timedelta

import pytest

from tests.support import flows
from tests.support.policies import RESULT, load_delete_policies, load_resume_policies

ID = "00000000-0000-4000-8000-000000000001"
RETRY = {"name": "retry", "dataSource": "in", "maxAttempts": 3, "backOff": {"delay": 60}}


@pytest.fixture
def failing(stack, listener):
    flows.source(stack, "in", "raw")
    flows.sink(stack, "out", "raw", listener.url)
    listener.status = 500


def errored(stack):
    did = stack.ingest("in")
    stack.settle()
    return did


def schedule(stack, did):
    """The policy, and the seconds until it resumes the file."""
    action = stack.deltafile(did).flows[-1].actions[-1]
    at = action.next_auto_resume
    return at and (action.next_auto_resume_reason, (at - stack.clock.now()).total_seconds())


def wait(stack, seconds):
    """One tick, that much later."""
    stack.clock.advance(seconds)
    stack.tick()
    stack.settle()


def resume_policies(stack):
    query = "{ r: getAllResumePolicies { name priority maxAttempts } }"
    return [tuple(policy.values()) for policy in stack.graphql(query)["r"]]


def apply(stack, *names):
    query = f"mutation($names: [String!]!) {{ r: applyResumePolicies(names: $names) {RESULT} }}"
    return stack.graphql(query, names=names)["r"]


def dry_run(stack, **policy):
    query = (
        f"query($p: ResumePolicyInput!) {{ r: resumePolicyDryRun(resumePolicyInput: $p) {RESULT} }}"
    )
    return stack.graphql(query, p=RETRY | policy)["r"]


def test_a_resume_policy_is_loaded_read_updated_and_removed(stack):
    update = (
        f"mutation($p: ResumePolicyInput!) {{ r: updateResumePolicy(resumePolicy: $p) {RESULT} }}"
    )
    get = f'{{ r: getResumePolicy(id: "{ID}") {{ maxAttempts backOff {{ delay maxDelay }} }} }}'
    remove = f'mutation {{ r: removeResumePolicy(id: "{ID}") }}'

    assert "not found" in stack.graphql(update, p=RETRY | {"id": ID})["r"]["errors"][0]
    assert load_resume_policies(stack, RETRY | {"id": ID})[0]["success"]
    assert "id is missing" in stack.graphql(update, p=RETRY)["r"]["errors"][0]
    assert stack.graphql(update, p=RETRY | {"id": ID, "maxAttempts": 9})["r"]["success"]
    assert stack.graphql(get)["r"] == {"maxAttempts": 9, "backOff": {"delay": 60, "maxDelay": None}}
    assert [stack.graphql(remove)["r"] for _ in range(2)] == [True, False]
    assert stack.graphql(get)["r"] is None


def test_priority_rises_with_the_criteria_unless_it_is_given(stack):
    load_resume_policies(
        stack,
        RETRY | {"name": "short", "dataSource": "", "errorSubstring": "x" * 10},
        RETRY | {"name": "all", "errorSubstring": "x" * 11, "action": "A"},
        RETRY | {"name": "given", "priority": 0},
    )

    assert resume_policies(stack) == [("all", 250, 3), ("short", 50, 3), ("given", 0, 3)]


def test_each_bad_resume_policy_is_refused_and_its_namesake_kept(stack):
    load_resume_policies(stack, RETRY, RETRY | {"name": "dropped"})
    faults = {
        "at least one of": {"dataSource": None},
        "maxAttempts": {"maxAttempts": 1},
        "negative": {"backOff": {"delay": -1}},
        "less than delay": {"backOff": {"delay": 2, "maxDelay": 1}},
        "multiplier": {"backOff": {"delay": 1, "multiplier": 0}},
        "random needs": {"backOff": {"delay": 1, "random": True}},
        "blank": {"name": " "},
        "longer than": {"action": "x" * 1001},
        "Duplicate name": {"name": "new"},
    }

    good, *bad = load_resume_policies(
        stack, RETRY | {"name": "new"}, *(RETRY | fault for fault in faults.values())
    )

    assert good["success"]
    for words, result in zip(faults, bad, strict=True):
        assert (result["success"], words in result["errors"][0]) == (False, True), words
    assert sorted(name for name, *_ in resume_policies(stack)) == ["new", "retry"]


def test_an_id_counts_once_in_a_load_and_survives_a_refused_renaming(stack):
    twice = load_resume_policies(stack, RETRY | {"id": ID}, RETRY | {"id": ID, "name": "copy"})
    assert "Duplicate id" in twice[1]["errors"][0]
    load_resume_policies(stack, RETRY | {"id": ID, "name": "renamed", "maxAttempts": 1})
    assert resume_policies(stack) == [("retry", 50, 3)]


@pytest.mark.usefixtures("failing")
def test_an_error_resumes_within_a_tick_of_its_back_off_until_attempts_run_out(stack, listener):
    back_off = {"delay": 10, "multiplier": 2, "maxDelay": 50}
    load_resume_policies(stack, RETRY | {"maxAttempts": 4, "backOff": back_off})
    did = errored(stack)

    for tries, seconds in enumerate([20, 40, 50], 1):
        assert schedule(stack, did) == ("retry", seconds)
        wait(stack, seconds - 5)
        assert len(listener.requests) == tries
        wait(stack, 5)

    assert (len(listener.requests), schedule(stack, did)) == (4, None)


@pytest.mark.usefixtures("failing")
def test_the_matching_policy_of_highest_priority_schedules_the_error(stack, listener):
    load_resume_policies(
        stack,
        RETRY,
        RETRY | {"name": "best", "action": "HttpEgress", "backOff": {"delay": 5}},
        RETRY | {"name": "other cause", "errorSubstring": "no such text", "priority": 999},
        RETRY | {"name": "other source", "dataSource": "x", "priority": 999},
    )
    did = errored(stack)
    assert schedule(stack, did) == ("best", 5)

    listener.status = 200
    wait(stack, 5)
    assert stack.deltafile(did).stage == "COMPLETE"


@pytest.mark.usefixtures("failing")
@pytest.mark.parametrize("closing", ['acknowledge(dids: [$d], reason: "r")', "cancel(dids: [$d])"])
def test_closing_an_error_drops_its_schedule(stack, listener, closing):
    load_resume_policies(stack, RETRY)
    did = errored(stack)

    stack.graphql(f"mutation($d: UUID!) {{ {closing} {{ success }} }}", d=did)
    wait(stack, 120)

    assert (schedule(stack, did), len(listener.requests)) == (None, 1)


@pytest.mark.usefixtures("failing")
def test_a_policy_is_tried_and_then_applied_to_older_errors(stack, listener):
    load_resume_policies(stack, RETRY | {"maxAttempts": 2})
    spent = errored(stack)
    wait(stack, 60)
    load_resume_policies(stack)
    fresh = errored(stack)

    assert dry_run(stack, maxAttempts=2)["info"] == [
        "The policy would resume 1 DeltaFile",
        "It also matches 1 DeltaFile with no attempts left",
    ]
    assert dry_run(stack, errorSubstring="nothing")["info"] == [
        "The policy would resume 0 DeltaFiles"
    ]
    assert not dry_run(stack, maxAttempts=0)["success"]
    assert schedule(stack, fresh) is None

    load_resume_policies(
        stack, RETRY | {"maxAttempts": 2, "backOff": {"delay": 7, "multiplier": 9}}
    )
    assert apply(stack, "retry", "typo")["errors"] == ["Resume policy not found: typo"]
    assert apply(stack, "retry")["info"] == ["Applied retry to 1 DeltaFile"]
    assert apply(stack, "retry")["info"] == ["Applied retry to 0 DeltaFiles"]
    assert (schedule(stack, fresh), schedule(stack, spent)) == (("retry", 7), None)
    listener.status = 200
    wait(stack, 10)
    assert stack.deltafile(fresh).stage == "COMPLETE"


@pytest.mark.usefixtures("failing")
def test_errors_beyond_the_requests_time_are_scheduled_in_the_background(stack, monkeypatch):
    def slow(call, proceed):
        stack.clock.advance(timedelta(seconds=20 * (call.operation == "BatchGetItem")))
        return proceed()

    dids = [errored(stack) for _ in range(3)]
    load_resume_policies(stack, RETRY)
    monkeypatch.setattr("domain.services.resume_policies.PAGE_FILES", 1)
    stack.interceptors.append(slow)

    assert "may be more" in dry_run(stack)["info"][-1]
    first, rest = apply(stack, "retry")["info"]
    stack.settle()

    assert (first, "background" in rest) == ("Applied retry to 1 DeltaFile", True)
    assert all(schedule(stack, did) for did in dids)


def test_a_delete_policy_is_loaded_exported_updated_and_removed(stack):
    fields = "id name enabled flow afterCreate afterComplete minBytes deleteMetadata"
    export = f"{{ r: exportDeletePolicies {{ timedPolicies {{ {fields} }} }} }}"
    listing = "{ r: getDeletePolicies { enabled ... on TimedDeletePolicy { afterCreate } } }"
    update = """mutation($p: TimedDeletePolicyInput!) {
      r: updateTimedDeletePolicy(policyUpdate: $p) { success } }"""
    disable = f'mutation {{ r: enablePolicy(id: "{ID}", enabled: false) }}'
    remove = f'mutation {{ r: removeDeletePolicy(id: "{ID}") }}'

    load_delete_policies(stack, {"id": ID, "afterCreate": "P1D", "minBytes": 2**40})
    [exported] = stack.graphql(export)["r"]["timedPolicies"]
    assert load_delete_policies(stack, exported, replace_all=False)["success"]
    assert stack.graphql(update, p=exported | {"afterCreate": "PT1H"})["r"]["success"]
    assert [stack.graphql(disable)["r"] for _ in range(2)] == [True, False]
    assert stack.graphql(listing)["r"] == [{"enabled": False, "afterCreate": "PT1H"}]
    assert [stack.graphql(remove)["r"] for _ in range(2)] == [True, False]
    assert not stack.graphql(update, p=exported)["r"]["success"]


def test_one_bad_delete_policy_loads_none(stack):
    load_delete_policies(stack, {"name": "kept", "afterCreate": "P1D"})
    for words, fault in {
        "give afterCreate, afterComplete or": {},
        "not both": {"afterCreate": "P1D", "afterComplete": "P1D"},
        "ISO 8601": {"afterCreate": "7 days"},
        "days or less": {"afterComplete": "P1M"},
        "between": {"afterCreate": "-P1D"},
        "negative": {"minBytes": -1},
        "flow cannot be blank": {"minBytes": 1, "flow": ""},
        "Duplicate name": {"minBytes": 1, "name": "good"},
        "Duplicate id": {"minBytes": 1, "id": ID},
    }.items():
        result = load_delete_policies(stack, {"name": "good", "id": ID, "minBytes": 1}, fault)
        assert (result["success"], words in result["errors"][0]) == (False, True), result

    assert stack.graphql("{ r: getDeletePolicies { name } }")["r"] == [{"name": "kept"}]

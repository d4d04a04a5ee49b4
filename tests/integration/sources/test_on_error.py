import pytest

from tests.support import flows
from tests.support.policies import load_delete_policies, load_resume_policies, run_passes

TYPE = "ON_ERROR_DATA_SOURCE"
FAIL = flows.action("error.Error", message="Broken")


@pytest.fixture(autouse=True)
def _flows(stack, listener):
    flows.source(stack, "in", "raw")
    flows.transform(stack, "check", "raw", "checked", FAIL)
    flows.on_error(stack, "alarm", "alarms")
    flows.sink(stack, "tell", "alarms", listener.url)


def children(stack, did):
    return [stack.deltafile(each) for each in stack.deltafile(did).child_dids]


def test_each_failed_attempt_makes_one_file_for_each_source(stack, listener):
    flows.on_error(stack, "second", "alarms")
    policy = {"name": "p", "dataSource": "in", "maxAttempts": 2, "backOff": {"delay": 1}}
    load_resume_policies(stack, policy)
    did = stack.ingest("in", b"data")
    stack.run_for(10)

    made = children(stack, did)
    assert [file.data_source for file in made] == ["alarm", "second"] * 2
    assert {file.stage for file in made} == {"COMPLETE"}
    assert (listener.delivered, stack.deltafile(did).stage) == ([b"data"] * 4, "ERROR")


def test_no_descendant_of_an_on_error_file_makes_another(stack, listener):
    listener.status = 400
    flows.transform(stack, "cut", "alarms", "raw", flows.action("split.Split"))
    did = stack.ingest("in")
    stack.run_for(10)
    [child] = children(stack, did)
    [replayed] = stack.graphql(f'mutation {{ replay(dids: ["{child.did}"]) {{ did }} }}')["replay"]
    stack.run_for(70)

    parts = children(stack, child.did) + children(stack, replayed["did"])
    assert [(part.stage, part.child_dids) for part in parts] == [("ERROR", [])] * 4
    assert stack.graphql("{ totalCount }")["totalCount"] == 7


def test_a_paused_sources_files_wait_and_keep_their_bytes(stack, listener):
    flows.set_state(stack, TYPE, "alarm", "PAUSED")
    did = stack.ingest("in", b"data")
    stack.settle()
    [child] = children(stack, did)
    stack.graphql(f'mutation {{ acknowledge(dids: ["{did}"], reason: "seen") {{ success }} }}')
    load_delete_policies(stack, {"afterComplete": "PT1S", "deleteMetadata": True})
    run_passes(stack, after=1000)
    assert (child.paused, stack.deltafile(did)) == (True, None)

    flows.set_state(stack, TYPE, "alarm", "RUNNING")
    stack.run_for(5)
    assert listener.delivered == [b"data"]


def test_a_source_past_its_max_errors_makes_no_more(stack, listener):
    listener.status = 400
    stack.graphql('mutation { setOnErrorDataSourceMaxErrors(name: "alarm", maxErrors: 0) }')
    dids = []
    for _ in range(2):
        dids.append(stack.ingest("in"))
        stack.run_for(10)
    assert [len(children(stack, did)) for did in dids] == [1, 0]
    assert not stack.deltafile(dids[1]).owed_on_error()


def test_a_bad_regex_is_refused(stack):
    with pytest.raises(AssertionError, match="Invalid metadata regex '\\('"):
        flows.on_error(stack, "bad", "t", includeSourceMetadataRegex=["("])

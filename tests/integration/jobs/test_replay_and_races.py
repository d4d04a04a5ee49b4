"""What a replay starts from, and who wins when two writers meet."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from functions.wiring.core import Wiring
from tests.support.flows import action, set_state, sink, source, transform


def replay(stack, did, arguments=""):
    query = f'mutation {{ replay(dids: ["{did}"], {arguments}) {{ did success error }} }}'
    return stack.graphql(query)["replay"][0]


def source_metadata(stack, did):
    pairs = stack.graphql(f'{{ r: replaySourceMetadata(did: "{did}") {{ key value }} }}')["r"]
    return {pair["key"]: pair["value"] for pair in pairs}


def before_the_next(stack, function, operations, interloper):
    """Let someone else act between a function's read of a record and its write."""

    def interceptor(call, proceed):
        if call.function == function and call.operation in operations:
            stack.interceptors.remove(interceptor)
            interloper()
        return proceed()

    stack.interceptors.append(interceptor)


def in_a_thread(work):
    """The api function cannot be entered twice by one thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.mark.usefixtures("no_index")
def test_a_replay_leaves_the_original_as_it_was_and_its_edits_add_up(stack, outage, listener):
    [did] = outage.send("Timed out", oldKey="1", kept="2")
    stack.request("POST", f"/api/v2/deltafile/annotate/{did}?seen=yes")
    before = stack.deltafile(did)
    stack.clock.advance(5)
    edits = 'removeSourceMetadata: ["oldKey"], replaceSourceMetadata: [{key: "newKey", value: "3"}]'

    child = replay(stack, did, edits)["did"]
    stack.settle()
    grandchild = replay(stack, child, 'removeSourceMetadata: ["fail"]')["did"]
    stack.settle()

    after = stack.deltafile(did)
    assert (after.replayed, after.replay_did) == (stack.clock.now(), child)
    assert (after.flows, after.modified, after.child_dids) == (before.flows, before.modified, [])
    assert source_metadata(stack, child) == {"fail": "Timed out", "kept": "2", "newKey": "3"}
    assert source_metadata(stack, grandchild) == {"kept": "2", "newKey": "3"}
    last = stack.deltafile(grandchild)
    assert (last.parent_dids, last.name, last.annotations) == ([child], "a.txt", {})
    assert [each.name for each in last.flows[0].actions] == ["IngressAction", "Replay"]
    assert listener.delivered == [b"0"]
    assert replay(stack, did)["error"].endswith(f"has already been replayed with child {child}")


@pytest.mark.usefixtures("no_index")
def test_a_replay_into_a_paused_source_waits(stack, outage, listener):
    [did] = outage.send(None)
    set_state(stack, "REST_DATA_SOURCE", "in", "PAUSED")

    child = replay(stack, did)["did"]
    stack.run_for(5)
    assert stack.deltafile(child).paused
    set_state(stack, "REST_DATA_SOURCE", "in", "RUNNING")
    stack.run_for(10)

    assert listener.delivered == [b"0", b"0"]


@pytest.mark.usefixtures("no_index")
def test_a_split_child_replays_from_its_split_unless_the_plan_changed_before_it(stack, listener):
    source(stack, "in", "raw")
    cut = [action("metadata.MetadataToContent", retainExistingContent=True), action("split.Split")]
    mark = action("metadata.ModifyMetadata", addOrModifyMetadata={"after": "split"})
    transform(stack, "cut", "raw", "parts", *cut, mark)
    sink(stack, "out", "parts", listener.url)
    parent = stack.ingest("in", "whole")
    stack.settle()
    first, second = stack.deltafile(parent).child_dids

    child = stack.deltafile(replay(stack, first)["did"])
    stack.settle()

    assert [(each.name, each.state) for each in child.flows[0].actions] == [
        ("MetadataToContent", "INHERITED"),
        ("Split", "COMPLETE"),
        ("Replay", "COMPLETE"),
        ("ModifyMetadata", "QUEUED"),
    ]
    assert source_metadata(stack, first)["after"] == "split"
    assert child.metadata(child.flows[0]) == source_metadata(stack, first)
    assert listener.delivered.count(b"whole") == 2
    transform(stack, "cut", "raw", "parts", cut[1], mark)
    assert replay(stack, second)["error"].endswith("the actions of cut up to Split have changed")


def test_replay_edits_reach_every_parent_of_a_join_on_every_attempt(stack, listener, monkeypatch):
    source(stack, "in", "raw")
    merge = action("merge.Merge", join={"maxAge": "PT1M", "maxNum": 2})
    transform(stack, "glue", "raw", "whole", merge)
    sink(stack, "out", "whole", listener.url)
    parents = []
    for name in "ab":
        parents.append(stack.ingest("in", name, metadata={"own": name, "k": "old", "drop": "1"}))
        stack.settle()
    [joined] = stack.deltafile(parents[0]).child_dids
    seen, run_action = [], Wiring.run_action

    def watched(self, built, invocation):
        if invocation.joined_dids:
            seen.append([each.metadata for each in invocation.inputs])
        return run_action(self, built, invocation)

    monkeypatch.setattr(Wiring, "run_action", watched)
    edits = 'removeSourceMetadata: ["drop"], replaceSourceMetadata: [{key: "k", value: "new"}]'

    child = replay(stack, joined, edits)["did"]
    stack.graphql('mutation { terminateAllWithError(cause: "Stop") { count } }')
    stack.graphql(f'mutation {{ resume(dids: ["{child}"]) {{ success }} }}')
    stack.settle()
    replay(stack, child)
    stack.settle()

    assert seen == [[{"own": "a", "k": "new"}, {"own": "b", "k": "new"}]] * 2
    assert listener.delivered == [b"ab"] * 3
    assert stack.deltafile(child).parent_dids == [joined, *parents]
    assert source_metadata(stack, child) == source_metadata(stack, joined) == {}


@pytest.mark.usefixtures("no_index")
def test_two_replays_at_once_make_one_child(stack, outage, listener):
    [did] = outage.send(None)
    won = []
    rival = lambda: won.append(in_a_thread(lambda: replay(stack, did)))  # noqa: E731
    before_the_next(stack, "api", ["TransactWriteItems"], rival)

    lost = replay(stack, did)
    stack.settle()

    assert lost["error"].endswith(f"has already been replayed with child {won[0]['did']}")
    assert len(listener.delivered) == 2


@pytest.mark.parametrize("done_before", ["replay", "acknowledge"])
@pytest.mark.usefixtures("no_index")
def test_replay_and_acknowledge_does_both_or_neither(stack, outage, done_before):
    [did] = outage.errors(1)
    outage.mutate(f'{done_before}(dids: ["{did}"])')
    before = stack.deltafile(did)

    call = f'replayAndAcknowledge(dids: ["{did}"], reason: "why")'

    assert outage.mutate(call, "success replayDid") == [{"success": False, "replayDid": None}]
    assert stack.deltafile(did) == before
    assert stack.deltafile(before.derive_id("replay")) is None or done_before == "replay"


@pytest.mark.usefixtures("no_index")
def test_a_cancel_that_beats_an_actions_result_holds(stack, outage, listener):
    did, results = stack.ingest("in"), []
    cancel = lambda: results.extend(outage.mutate(f'cancel(dids: ["{did}"])'))  # noqa: E731
    before_the_next(stack, "action", ["PutItem"], cancel)

    stack.settle()

    assert results[0]["success"]
    assert (outage.stages([did]), listener.requests) == (["CANCELLED"], [])


@pytest.mark.usefixtures("no_index")
def test_a_cancel_that_loses_to_the_last_action_says_so(stack, outage):
    did = stack.ingest("in")
    before_the_next(stack, "api", ["PutItem"], stack.settle)

    [result] = outage.mutate(f'cancel(dids: ["{did}"])')

    assert result["error"] == f"DeltaFile with did {did} is no longer active"
    assert outage.stages([did]) == ["COMPLETE"]


@pytest.mark.usefixtures("no_index")
def test_an_annotation_added_while_an_action_runs_survives(stack, outage):
    did = stack.ingest("in")
    path = f"/api/v2/deltafile/annotate/{did}?k=v"
    before_the_next(stack, "action", ["PutItem"], lambda: stack.request("POST", path))

    stack.settle()

    assert (outage.stages([did]), stack.deltafile(did).annotations) == (["COMPLETE"], {"k": "v"})

"""Each of DeltaFi's mutations, by did, filter, flow and message."""

import json

import pytest

from domain.engine.updates import update
from functions.api.scalars import format_time
from functions.wiring.core import wiring
from tests.integration.jobs.outage import DROP, IN_FLOW, TAG, UNKNOWN
from tests.support.flows import action, set_state, transform

MEND = 'resumeMetadata: [{flow: "check", action: "Error", deleteMetadataKeys: ["fail"]}]'
TIMEOUTS = 'filter: {errorCause: "TIMED"}'


def resumed(stack, file):
    return file.stage == "COMPLETE" and file.flows[1].actions[-1].attempt == 2


def replayed(stack, file):
    return bool(file.replay_did) and stack.deltafile(file.replay_did).egressed


def acknowledged(stack, file):
    return file.stage == "ERROR" and file.flows[1].error_acknowledged_reason == "why"


def only_replayed(stack, file):
    return replayed(stack, file) and not file.flows[1].error_acknowledged


def both(stack, file):
    return replayed(stack, file) and acknowledged(stack, file)


def annotated(stack, file):
    return file.annotations == {"Batch_Id": "7"}


def noted(stack, file):
    return [(m.severity, m.source, m.message) for m in file.messages[-1:]] == [
        ("USER", "operator-1", "hm")
    ]


def pinned(stack, file):
    return file.pinned


# Of three errors, the first two have the cause "Timed out". Each call must reach just those.
@pytest.mark.parametrize(
    ("call", "effect"),
    [
        (f"resume(dids: DIDS, {MEND})", resumed),
        (f"resumeMatching({TIMEOUTS}, {MEND})", resumed),
        (f'resumeByFlow(flowType: TRANSFORM, name: "check", limit: 2, {MEND})', resumed),
        (f'resumeByErrorCause(errorCause: "Timed out", {MEND})', resumed),
        (f"replay(dids: DIDS, {DROP})", only_replayed),
        (f"replayMatching(filter: {{stage: ERROR}}, limit: 2, {DROP})", only_replayed),
        (f"replayErrorsByFlow({IN_FLOW}, limit: 2, {DROP})", only_replayed),
        (f'replayErrorsByMessage(errorCause: "Timed out", {DROP})', only_replayed),
        ('acknowledge(dids: DIDS, reason: "why")', acknowledged),
        (f'acknowledgeMatching({TIMEOUTS}, reason: "why")', acknowledged),
        (f'acknowledgeByFlow({IN_FLOW}, limit: 2, reason: "why")', acknowledged),
        ('acknowledgeByMessage(errorCause: "Timed out", reason: "why")', acknowledged),
        (f'replayAndAcknowledge(dids: DIDS, reason: "why", {DROP})', both),
        (f'replayAndAcknowledgeMatching({TIMEOUTS}, reason: "why", {DROP})', both),
        (f'replayAndAcknowledgeErrorsByFlow({IN_FLOW}, limit: 2, reason: "why", {DROP})', both),
        (
            f'replayAndAcknowledgeErrorsByMessage(errorCause: "Timed out", reason: "why", {DROP})',
            both,
        ),
        (f"annotateMatching({TIMEOUTS}, {TAG})", annotated),
        (f"annotateByFlow({IN_FLOW}, limit: 2, {TAG})", annotated),
        (f'annotateByMessage(errorCause: "Timed out", {TAG})', annotated),
        ('userNote(dids: DIDS, message: "hm")', noted),
        (f'userNoteMatching({TIMEOUTS}, message: "hm")', noted),
        ("pin(dids: DIDS)", pinned),
        (f"pinMatching({TIMEOUTS})", pinned),
    ],
    ids=lambda value: value.partition("(")[0] if isinstance(value, str) else "",
)
def test_a_mutation_changes_the_files_that_it_chooses_and_no_others(stack, outage, call, effect):
    if "DIDS" in call:
        stack.streams.clear()  # it needs no index
    *chosen, other = outage.send("Timed out", "Timed out", "Refused")
    version = stack.deltafile(other).storage.version
    if effect is annotated:
        selection, expected = "", lambda file: None
    elif call.startswith(("userNote", "pin(")):
        selection, expected = "success errors", lambda file: {"success": True, "errors": []}
    elif effect is both:
        selection = "did replayDid success"
        expected = lambda file: {"did": file.did, "replayDid": file.replay_did, "success": True}  # noqa: E731
    else:
        selection = "did success error"
        expected = lambda file: {"did": file.replay_did or file.did, "success": True, "error": None}  # noqa: E731

    reply = outage.mutate(call.replace("DIDS", json.dumps(chosen)), selection, user="operator-1")
    while stack.deliver("action"):
        pass

    files = [stack.deltafile(did) for did in chosen]
    assert all(effect(stack, file) for file in files)
    assert stack.deltafile(other).storage.version == version
    if selection:
        assert reply == [expected(file) for file in files]
    else:
        assert reply == (True if "Matching" in call else 2)


@pytest.mark.usefixtures("no_index")
def test_each_did_succeeds_or_fails_alone_in_order_and_once(stack, outage):
    done, errored = outage.send(None, "Timed out")
    dids = json.dumps([UNKNOWN, done, errored, done])

    for name, why in [
        ("acknowledge", "can no longer be acknowledged"),
        ("resume", "had no errors"),
    ]:
        assert outage.mutate(f"{name}(dids: {dids})") == [
            {"did": UNKNOWN, "success": False, "error": f"DeltaFile with did {UNKNOWN} not found"},
            {"did": done, "success": False, "error": f"DeltaFile with did {done} {why}"},
            {"did": errored, "success": True, "error": None},
        ]
    assert stack.deltafile(errored).flows[1].error_acknowledged is None
    assert [each["error"] for each in outage.mutate(f"cancel(dids: {dids})")][1:] == [
        f"DeltaFile with did {done} is no longer active",
        None,
    ]


@pytest.mark.usefixtures("no_index")
def test_a_long_list_of_dids_answers_like_a_short_one(stack, outage):
    errored, done = outage.send("Timed out", None)
    missing = [f"{UNKNOWN[:-3]}{number:03}" for number in range(120)]
    dids = [*missing[:110], errored, done, *missing[110:]]

    results = outage.mutate(f"acknowledge(dids: {json.dumps(dids * 2)})")

    assert [each["did"] for each in results] == dids
    assert [each["did"] for each in results if each["success"]] == [errored]
    assert results[0]["error"] == f"DeltaFile with did {dids[0]} not found"
    assert results[111]["error"] == f"DeltaFile with did {done} can no longer be acknowledged"


def test_deleted_content_cannot_be_resumed_or_replayed(stack, outage):
    [did] = outage.errors(1)

    def delete(file):
        file.content_deleted, file.content_deleted_reason = stack.clock.now(), "Tidy"

    update(wiring(), stack.deltafile(did), delete)

    for name in ("resume", "replay"):
        [result] = outage.mutate(f'{name}(dids: ["{did}"])')
        assert result["error"] == f"Cannot {name} DeltaFile {did} after content was deleted (Tidy)"
        assert outage.mutate(f"{name}Matching(filter: {{}})") == []


def test_a_file_that_is_being_deleted_is_gone_for_every_query(stack, outage):
    [did] = outage.errors(1)

    def hollow(file):
        file.deleting, file.flows = True, []

    update(wiring(), stack.deltafile(did), hollow)

    assert outage.preview("REPLAY")["matched"] == 0
    assert stack.graphql(
        f'{{ lastCreated {{ did }} sourceMetadataUnion(dids: ["{did}"]) {{ key }} }}'
    ) == {"lastCreated": [], "sourceMetadataUnion": []}
    assert "not found" in stack.graphql_error(f'{{ replaySourceMetadata(did: "{did}") {{ key }} }}')


@pytest.mark.usefixtures("no_index")
def test_resume_edits_apply_where_they_match_and_keep_their_spelling(stack, outage, listener):
    [did] = outage.errors(1)
    edits = """[
      {metadata: [{key: "replaced", value: "by the next"}]},
      {flow: "check", deleteMetadataKeys: ["fail"],
       metadata: [{key: "retryCount", value: "1"}, {key: "Snake_Case", value: null}]},
      {flow: "elsewhere", metadata: [{key: "never", value: "1"}]},
      {action: "Other", metadata: [{key: "never", value: "1"}]}]"""

    outage.mutate(f'resume(dids: ["{did}"], resumeMetadata: {edits})')
    stack.settle()

    file = stack.deltafile(did)
    assert file.metadata(file.flows[2]) == {"retryCount": "1", "Snake_Case": ""}
    assert [(a.state, a.error_cause) for a in file.flows[1].actions] == [
        ("RETRIED", "Timed out"),
        ("COMPLETE", None),
    ]
    assert listener.delivered == [b"0"]


def test_cancel_covers_paused_files_for_good(stack, outage, listener):
    [done] = outage.send(None)
    first, second = outage.waiting(2)

    assert outage.mutate(f'cancel(dids: ["{first}"])', "success") == [{"success": True}]
    assert outage.mutate('cancelMatching(filter: {dataSources: ["in"]})', "did") == [
        {"did": second}
    ]
    set_state(stack, "TRANSFORM", "check", "RUNNING")
    stack.run_for(10)

    assert outage.stages([done, first, second]) == ["COMPLETE", "CANCELLED", "CANCELLED"]
    assert stack.deltafile(first).terminal
    assert len(listener.delivered) == 1


def test_terminate_ends_files_in_a_resumable_error_and_says_if_more_remain(stack, outage, listener):
    old = outage.waiting(3)
    cut = format_time(stack.clock.now())
    [new] = outage.send(None)
    call = f'terminateAllWithError(cause: "Stop", context: "Moving", createdBefore: "{cut}"'

    replies = [outage.mutate(f"{call}, maxCount: {n})", "count hasMore") for n in (2, 1, 0)]

    assert [tuple(each.values()) for each in replies] == [(2, True), (1, False), (0, False)]
    assert outage.stages([*old, new]) == ["ERROR"] * 3 + ["IN_FLIGHT"]
    last = stack.deltafile(old[0]).flows[1].actions[-1]
    assert (last.error_cause, last.error_context) == ("Stop", "Moving")
    set_state(stack, "TRANSFORM", "check", "RUNNING")
    outage.mutate('resumeByErrorCause(errorCause: "Stop")')
    stack.run_for(10)
    assert len(listener.delivered) == 4


def test_terminate_says_that_more_remain_if_a_file_could_not_be_stopped(stack, outage, monkeypatch):
    outage.waiting(1)
    monkeypatch.setattr("domain.model.flow.DeltaFileFlow.making_children", True)

    reply = stack.graphql_reply(
        'mutation { r: terminateAllWithError(cause: "") { count hasMore } }'
    )

    assert reply["data"]["r"] == {"count": 0, "hasMore": True}
    assert "being split or joined" in reply["errors"][0]["message"]


def test_a_terminated_action_that_was_queued_does_not_run(stack, outage, listener):
    did = stack.ingest("in")

    assert outage.mutate('terminateAllWithError(cause: "Stop")', "count") == {"count": 1}
    stack.settle()

    assert (outage.stages([did]), listener.requests) == (["ERROR"], [])


def test_a_terminated_join_parent_leaves_its_group_and_resumes_into_another(
    stack, outage, listener
):
    transform(stack, "check", "raw", "ok", action("merge.Merge", join={"maxAge": "PT5S"}))
    [did] = outage.send(None)

    assert outage.mutate('terminateAllWithError(cause: "Stop")', "count") == {"count": 1}
    stack.run_for(10)
    assert (outage.stages([did]), listener.requests) == (["ERROR"], [])
    outage.mutate(f'resume(dids: ["{did}"])')
    stack.run_for(15)

    assert (outage.stages([did]), listener.delivered) == (["COMPLETE"], [b"0"])


@pytest.mark.parametrize(("name", "stage"), [("cancel", "CANCELLED"), ("acknowledge", "ERROR")])
@pytest.mark.usefixtures("no_index")
def test_a_scheduled_resume_can_be_called_off(stack, outage, name, stage):
    [did] = outage.errors(1)

    def schedule(file):
        file.flows[1].actions[-1].next_auto_resume = stack.clock.now()

    update(wiring(), stack.deltafile(did), schedule)

    assert outage.mutate(f'{name}(dids: ["{did}"])', "success") == [{"success": True}]
    stack.run_for(5)
    file = stack.deltafile(did)
    assert (file.stage, file.terminal, len(file.flows[1].actions)) == (stage, True, 1)


def test_pins_answer_by_position_and_leave_modified_alone(stack, outage):
    first, second = outage.waiting(2)
    modified = stack.deltafile(first).modified
    dids = json.dumps([first, UNKNOWN, first, second])

    results = outage.mutate(f"pin(dids: {dids})", "success errors")

    assert [each["success"] for each in results] == [True, False, True, True]
    assert results[1]["errors"] == [f"DeltaFile with did {UNKNOWN} doesn't exist"]
    assert outage.mutate(f'unpin(dids: ["{second}"])', "success") == [{"success": True}]
    assert outage.mutate("unpinMatching(filter: {pinned: true})", "did") == [{"did": first}]
    assert [stack.deltafile(did).pinned for did in (first, second)] == [False, False]
    assert stack.deltafile(first).modified == modified


def test_every_match_gets_a_note_even_if_it_has_one_or_is_in_flight(stack, outage):
    [did] = outage.waiting(1)

    for message in ("one", "two"):
        outage.mutate(f'userNoteMatching(filter: {{}}, message: "{message}")', "success")

    assert [each.message for each in stack.deltafile(did).messages] == ["one", "two"]


def test_annotations_overwrite_only_when_allowed(stack, outage):
    [did] = outage.send(None)
    path = f"/api/v2/deltafile/annotate/{did}"

    def add(value, overwrite):
        pairs = f'[{{key: "myKey", value: "{value}"}}]'
        call = f'addAnnotations(did: "{did}", annotations: {pairs}, allowOverwrites: {overwrite})'
        assert outage.mutate(call, "") is True
        return stack.deltafile(did).annotations["myKey"]

    assert [add("a", "false"), add("b", "false"), add("c", "true")] == ["a", "a", "c"]
    assert stack.request("POST", f"{path}?myKey=d&Caf%C3%A9=a+b%26c&empty=").text == "Success"
    assert stack.deltafile(did).annotations == {"myKey": "c", "Café": "a b&c", "empty": ""}
    assert stack.request("POST", f"{path}/allowOverwrites?myKey=e").status == 200
    assert stack.deltafile(did).annotations["myKey"] == "e"
    pairs = '[null, {key: "myKey", value: "f"}]'
    outage.mutate(
        f"annotateMatching(filter: {{}}, annotations: {pairs}, allowOverwrites: true)", ""
    )
    assert stack.deltafile(did).annotations["myKey"] == "f"


@pytest.mark.usefixtures("no_index")
def test_the_annotate_route_names_what_is_wrong(stack, outage):
    [did] = outage.send(None)

    for rest, status, words in [
        (f"{UNKNOWN}?k=v", 404, "not found"),
        ("nonsense?k=v", 400, "not a UUID"),
        (did, 400, "?key=value"),
        (f"{did}?k=1&k=2", 400, "given twice"),
        (f"{did}?%20=1", 400, "cannot be blank"),
    ]:
        reply = stack.request("POST", f"/api/v2/deltafile/annotate/{rest}")
        assert (reply.status, words in reply.text) == (status, True), reply.text
    assert stack.deltafile(did).annotations == {}

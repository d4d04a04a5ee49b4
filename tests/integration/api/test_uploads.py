"""Large files: in by multipart upload, out by presigned URL."""

import random
from datetime import timedelta

import pytest

from domain.errors import TryLater
from domain.model.content import Content, Segment
from domain.services.uploads import handover
from domain.services.uploads.multipart import PART_BYTES
from functions.wiring.core import wiring
from tests.support import flows
from tests.support.uploads import UPLOADS, ask_for_content, begin, commit, follow, send, upload

DATA = random.Random(1).randbytes(PART_BYTES + 1000)
MIB = 1024 * 1024


@pytest.fixture(autouse=True)
def source(stack):
    flows.source(stack, "in", "raw")


def stored(stack, did):
    file = stack.deltafile(did)
    return b"".join(wiring().content.read(file.input_content(file.flows[0])[0]))


def test_an_interrupted_upload_goes_on_and_makes_one_file(stack, listener):
    flows.sink(stack, "out", "raw", listener.url)
    details = {"key": "k", "filename": "Årsbok 1+1.bin", "metadata": {"n": 1}}
    first = begin(stack, len(DATA), **details).json()
    send(first["parts"][0], DATA)

    early = commit(stack, first)
    resumed = begin(stack, len(DATA), **details).json()
    polled = stack.request("GET", f"{UPLOADS}/{first['uploadId']}").json()
    send(resumed["parts"][0], DATA)
    replies = [commit(stack, first).json(), commit(stack, resumed).json()]
    replies.append(begin(stack, len(DATA), **details).json())
    stack.settle()

    assert (early.status, "first part 2" in early.text) == (400, True)
    assert [part["number"] for part in resumed["parts"] + polled["parts"]] == [2, 2]
    assert {(reply["did"], reply["committed"]) for reply in replies} == {(first["did"], True)}
    assert listener.delivered == [DATA]
    file = stack.deltafile(first["did"])
    assert (file.name, file.ingress_bytes) == ("Årsbok 1+1.bin", len(DATA))
    assert file.metadata(file.flows[0]) == {"n": "1"}


def test_an_empty_file_needs_no_parts(stack):
    assert stored(stack, upload(stack, b"")) == b""


def test_an_upload_and_a_direct_post_share_idempotency_keys(stack):
    did = stack.ingest("in", headers={"Idempotency-Key": "k"})

    reply = begin(stack, 5, key="k").json()

    assert (reply["did"], reply["committed"], reply["parts"]) == (did, True, [])


def test_a_file_of_4_gb_is_cut_into_parts_that_cover_it(stack):
    parts = begin(stack, 4 * 1024**3 + 1).json()["parts"]

    assert [part["offset"] for part in parts] == list(range(0, 4 * 1024**3 + 1, PART_BYTES))
    assert sum(part["size"] for part in parts) == 4 * 1024**3 + 1
    assert "content-length" in parts[0]["url"]


def test_a_bad_request_is_refused_before_any_bytes_are_sent(stack):
    flows.source(stack, "off", "raw", state=None)
    for size, fields, status, words in [
        (16_000_000_001, {}, 413, "16,000,000,000"),
        (-1, {}, 400, "size"),
        (5, {"dataSource": "off"}, 400, "not running"),
        (5, {"dataSource": "nowhere"}, 400, "not installed"),
        (5, {"filename": " "}, 400, "filename"),
        (5, {"fileName": "a"}, 400, "fileName"),
        (5, {"metadata": {"a": "x" * 300_000}}, 413, "metadata"),
    ]:
        reply = begin(stack, size, **fields)
        assert (reply.status, words in reply.json()["error"]) == (status, True), reply.text


def test_a_part_of_the_wrong_size_is_asked_for_again(stack):
    started = begin(stack, 5).json()
    send(started["parts"][0], b"abc")

    assert commit(stack, started).status == 400
    assert stack.deltafile(started["did"]) is None


def test_only_the_uploader_can_commit_and_only_in_time(stack):
    started = begin(stack, 5, user="sender-1").json()
    send(started["parts"][0], b"hello")

    other = commit(stack, started, user="sender-2")
    stack.clock.advance(timedelta(days=2))
    late = commit(stack, started, user="sender-1")

    assert (other.status, late.status) == (404, 404)
    assert stack.deltafile(started["did"]) is None


def test_a_second_upload_with_the_same_key_leaves_the_kept_content_alone(stack):
    first, second = (
        begin(stack, 5, key="k", user=user).json() for user in ("sender-1", "sender-2")
    )
    send(first["parts"][0], b"first")
    send(second["parts"][0], b"other")

    commit(stack, first, user="sender-1")

    assert commit(stack, second, user="sender-2").json()["did"] == first["did"]
    assert stored(stack, first["did"]) == b"first"


def test_a_commit_that_was_refused_can_be_made_later(stack):
    started = begin(stack, 5).json()
    send(started["parts"][0], b"hello")
    flows.set_state(stack, "REST_DATA_SOURCE", "in", "STOPPED")
    refused = commit(stack, started)
    flows.set_state(stack, "REST_DATA_SOURCE", "in", "RUNNING")

    assert (refused.status, commit(stack, started).status) == (400, 200)
    assert stored(stack, started["did"]) == b"hello"


def test_a_commit_cut_off_after_any_call_can_be_repeated(stack):
    def cut_off(call, proceed):
        nonlocal left
        left -= 1
        reply = proceed() if left >= 0 else None
        if left <= 0:
            raise TryLater("cut off")
        return reply

    for calls in range(1, 30):
        started, left = begin(stack, 5).json(), calls
        send(started["parts"][0], b"hello")
        stack.interceptors.append(cut_off)
        commit(stack, started)
        stack.interceptors.clear()

        assert commit(stack, started).status == 200
        assert stored(stack, started["did"]) == b"hello"
        assert stack.deltafile(started["did"]).storage.version == 1
        if left > 0:
            break
    assert 5 < calls < 29


def test_a_whole_object_is_handed_over_as_an_attachment_without_a_copy(stack):
    did = upload(stack, DATA[: 5 * MIB], filename="page.html", mediaType="text/html")
    stack.calls.clear()

    reply = follow(ask_for_content(stack, did))

    assert reply.content == DATA[: 5 * MIB]
    assert reply.headers["content-disposition"] == 'attachment; filename="page.html"'
    assert [call.operation for call in stack.calls] == ["GetItem", "HeadObject"]


def test_a_large_range_is_handed_over_exactly(stack):
    did = upload(stack, DATA[: 6 * MIB])

    for offset, size in [(0, 5 * MIB + 1), (7, 4_600_000), (7, 10)]:
        reply = ask_for_content(stack, did, offset=offset, size=size)
        body = reply.body if size == 10 else follow(reply).content
        assert body == DATA[offset : offset + size]


def test_content_of_many_segments_is_put_together_over_several_requests(stack, monkeypatch):
    pieces = [b"head", DATA[: 11 * MIB], b"-", b"tail"]
    merge = flows.action("merge.Merge", join={"maxAge": "PT1M", "maxNum": len(pieces)})
    flows.transform(stack, "join", "raw", "joined", merge)
    for piece in pieces:
        did = upload(stack, piece)
        stack.settle()
    [child] = stack.deltafile(did).child_dids
    monkeypatch.setattr(handover, "PARTS_AT_ONCE", 1)

    def slow(call, proceed):
        stack.clock.advance(20 * call.operation.startswith("UploadPart"))
        return proceed()

    stack.interceptors.append(slow)
    replies = [ask_for_content(stack, child, actionIndex=0) for _ in range(4)]

    assert [reply.status for reply in replies] == [503, 503, 303, 303]
    assert replies[0].headers["retry-after"] == "1"
    assert follow(replies[-1]).content == b"".join(pieces)


def test_parts_cover_the_content_and_only_the_last_is_short():
    draw = random.Random(2)
    for _ in range(100):
        sizes = [draw.choice([1, MIB, 5 * MIB, 64 * MIB + 1, 200 * MIB]) for _ in range(6)]
        segments = [Segment(uuid=str(n), did="d", offset=n, size=s) for n, s in enumerate(sizes)]
        content, reached = Content(media_type="", segments=segments), 0
        for part in handover.parts_of(content):
            size = sum(segment.size for segment in part)
            assert part == content.slice(reached, size).segments
            reached += size
            assert size >= 5 * MIB or reached == content.size
        assert reached == content.size

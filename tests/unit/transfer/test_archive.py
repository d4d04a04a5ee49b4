"""What a tar holds, and what an import makes of one."""

import codecs
import copy
import gzip
import io
import json
import random
import tarfile

import pytest

from domain.errors import Refused
from domain.model.content import Content, Segment
from domain.model.results import Errored
from domain.rules.resume import resume
from domain.services.transfer import archive
from domain.services.transfer.arrivals import IN_FLIGHT, incoming
from tests.support.rules import LATER, arrived, at_the_sinks, configured, flow_of, report, story
from tests.support.tars import OBJECT, entries_of, failed_record, packed, unpacked

DID = "abcdef01-2345-4678-89ab-cdef01234567"
OTHER = "99999999-2345-4678-89ab-cdef01234567"
STORED = random.Random(1).randbytes(200)
ENTRIES = entries_of(DID)


def exported(file):
    pieces = [*archive.pieces_of(copy.deepcopy(file)), archive.END]
    return b"".join(p if isinstance(p, bytes) else STORED[p.offset :][: p.size] for p in pieces)


def imported(tar, in_time=lambda: True):
    """The first DeltaFile, and its one object."""
    listing = archive.Listing()
    while not listing.whole:
        archive.read_on(io.BytesIO(tar), listing, in_time)
    first = incoming(listing, LATER, pin=False)[0]
    return first.file, b"".join(tar[offset:][:size] for offset, size in first.ranges)


def bytes_of(content, stored):
    return b"".join(stored[each.offset :][: each.size] for each in content.segments)


def edited(*path, to):
    record = holder = failed_record(DID)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = to
    return packed(entries_of(DID, record=record))


def test_an_export_has_deltafis_names_and_keys():
    file = arrived(configured(), colour="red")
    report(file, "shape", Errored(cause="Bad"), configured())
    file.parent_dids, file.child_dids = [OTHER], [OTHER]

    entries = unpacked(exported(file))

    assert list(entries) == [f"{file.did}.json", f"content/{file.did[:3]}/{file.did}/u"]
    record = json.loads(entries[f"{file.did}.json"])
    assert (record["parentDids"], record["childDids"]) == ([], [])
    assert (record["terminal"], record["contentObjectIds"]) == (False, ["u"])
    assert record["created"] == "2026-03-02T09:00:00.000Z"
    source, shape = record["flows"]
    assert (shape["input"], shape["pendingActions"]) == ({"t": ["raw"], "a": [0]}, ["one", "two"])
    assert (shape["errorOrFilterCause"], shape["actions"][0]["ec"]) == ("Bad", "Bad")
    assert source["actions"][0]["md"] == {"colour": "red"}
    segments = source["actions"][0]["ct"][0]["segments"]
    assert segments == [{"uuid": "u", "did": file.did, "offset": 0, "size": 5}]


def test_a_file_at_rest_comes_back_as_it_was_but_for_its_object():
    file = at_the_sinks(configured(), a="sent", b="Refused")
    file.annotations, file.pinned = {"k": "v"}, True
    flow_of(file, "b").renamed_from, flow_of(file, "b").test_mode_reason = "old", "b"

    back, stored = imported(exported(file))

    assert (stored, back.messages.pop().source) == (STORED[:5], "import")
    for segment in back.segments():
        segment.uuid = "u"
    assert back == file


def test_only_the_bytes_that_a_file_uses_leave_with_it():
    draw = random.Random(2)
    for _ in range(30):
        file = arrived(configured())
        segments = [
            Segment(
                uuid=draw.choice("uv"),
                did=draw.choice([file.did, OTHER]) if n % 2 else OTHER,
                offset=draw.randrange(150),
                size=draw.randrange(40),
            )
            for n in range(8)
        ]
        used = {(s.did, s.uuid, at) for s in segments for at in range(s.offset, s.offset + s.size)}
        content = Content(media_type="a/b", segments=segments)
        file.flows[0].actions[0].content = [content, content]

        back, stored = imported(exported(file), in_time=lambda: False)

        made = back.flows[0].actions[0].content
        assert [bytes_of(each, stored) for each in made] == [bytes_of(content, STORED)] * 2
        assert len(stored) == len(used)
        assert {segment.did for segment in back.segments()} == {file.did}


@pytest.mark.parametrize(
    ("state", "resumed"),
    [
        ("RUNNING", "IN_FLIGHT one:RETRIED one:QUEUED"),
        ("PAUSED", "IN_FLIGHT IMPORTED:RETRIED one:QUEUED"),
    ],
)
def test_a_file_in_flight_becomes_an_error_that_goes_on_where_it_was(state, resumed):
    file, _ = imported(exported(arrived(configured(shape=state))))

    assert flow_of(file, "shape").error_cause == IN_FLIGHT
    resume(file, [], configured(), LATER)
    assert (story(file, "shape"), flow_of(file, "shape").next_actions) == (resumed, ["two"])


LONG_KEYS = {"name": "one", "type": "TRANSFORM", "state": "ERROR", "errorCause": "Bad"}


@pytest.mark.parametrize(
    "tar",
    [
        packed(ENTRIES),
        packed(ENTRIES[::-1], tarfile.GNU_FORMAT),
        packed([(".", tarfile.DIRTYPE), *((f"./{name}", body) for name, body in ENTRIES)]),
        packed([(f"out/._{DID}.json", b"mac"), *((f"out/{n}", body) for n, body in ENTRIES)]),
        packed(entries_of(DID, record=codecs.BOM_UTF8 + json.dumps(ENTRIES[0][1]).encode())),
        edited("flows", 0, "actions", to=[LONG_KEYS | {"created": "2026-03-02T09:00:00+01:00"}]),
        edited("flows", 0, "number", to=7),
    ],
    ids=["plain", "reordered", "repacked", "in a folder", "BOM", "long keys", "gap"],
)
def test_deltafis_error_can_be_resumed_and_does_not_resume_by_itself(tar):
    file, stored = imported(tar)
    shape = flow_of(file, "shape")

    assert (file.did, file.stage, file.annotations) == (DID, "ERROR", {"customer": "Zoë"})
    assert (shape.number, shape.error_cause, shape.actions[0].next_auto_resume) == (1, "Bad", None)
    assert shape.actions[0].created.isoformat() == "2026-03-02T08:00:00+00:00"
    assert (bytes_of(file.content(shape)[0], stored), file.metadata(shape)) == (
        b"hello",
        {"k": "v"},
    )
    resume(file, [], configured(), LATER)
    assert story(file, "shape") == "IN_FLIGHT one:RETRIED one:QUEUED"
    assert shape.next_actions == ["two"]


SEGMENT = ("flows", 1, "actions", 0, "ct", 0, "segments", 0)
WHOLE = packed(ENTRIES)
LAST_HEADER = WHOLE.index(b"content/")
REFUSALS = {
    "not a whole tar: empty": b"",
    "not a whole tar: invalid": b"some text" * 100,
    "is compressed": gzip.compress(WHOLE),
    "unexpected end": packed(entries_of(DID, bytes(9000)))[:9000],
    "cut short or damaged": WHOLE[:LAST_HEADER],
    "damaged at byte": WHOLE.replace(b"content/", b"Content/"),
    "holds no DeltaFile": packed([]),
    "'notes.txt', which is not": packed([*ENTRIES, ("notes.txt", b"hi")]),
    "'../.*which is not": packed([(f"../{DID}.json", ENTRIES[0][1])]),
    "json', which is not": packed([(f"{DID}.json", tarfile.SYMTYPE)]),
    "twice": packed(ENTRIES * 2),
    f"content or extras of {OTHER}": packed([*ENTRIES, entries_of(OTHER)[1]]),
    f"lacks its content object {DID}/{OBJECT}": packed(ENTRIES[:1]),
    f"lacks its content object {OTHER}": edited(*SEGMENT, "did", to=OTHER),
    "shorter than the record says": edited(*SEGMENT, "offset", to=1),
    "the offset -1": edited(*SEGMENT, "offset", to=-1),
    f"is the record of {OTHER}": edited("did", to=OTHER),
    "'x' is not a did": edited("replayDid", to="x"),
    f"{DID}.json cannot be imported: .*truncated": packed([(f"{DID}.json", b'{"did": ')]),
    "nested too deeply": packed([(f"{DID}.json", b'{"a":' * 50_000)]),
    "needs a zone": edited("created", to="2026-03-02T08:00:00"),
    "a year from 1971": edited("flows", 0, "modified", to="0001-01-01T00:00:00Z"),
    "ingress bytes cannot be -1": edited("ingressBytes", to=-1),
    "annotation key cannot be blank": edited("annotations", to={" ": "v"}),
    "not 1 to 210 characters": edited("dataSource", to="x" * 211),
    "length >= 1": edited("flows", to=[]),
    "two flows have the number 0": edited("flows", 0, "number", to=0),
    "flow 1: its input names no earlier flow": edited("flows", 0, "input", to={"a": [1]}),
    "flow 1: it is ERROR, but its last action is not": edited("flows", 0, "actions", to=[]),
    "flow 1: Invalid enum value 'LOST'": edited("flows", 0, "state", to="LOST"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_tar_is_refused_with_the_cause(message):
    with pytest.raises(Refused, match=message):
        imported(REFUSALS[message])


@pytest.mark.parametrize(("limit", "value"), [("RECORD_BYTES", 600), ("MOST_ENTRIES", 1)])
def test_a_tar_past_a_limit_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)

    with pytest.raises(Refused, match=f"at most {value} "):
        imported(WHOLE)

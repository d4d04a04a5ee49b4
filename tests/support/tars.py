"""Tars to import, written as DeltaFi writes them, and a look into those that were exported."""

import io
import json
import tarfile
from uuid import uuid4

TIME = "2026-03-02T08:00:00.000Z"
OBJECT = "11111111-2222-4333-8444-555555555555"


def packed(entries, format=tarfile.PAX_FORMAT):
    """From (name, body) pairs. A body is bytes, a record, or a TarInfo type such as DIRTYPE."""
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode="w", format=format) as tar:
        for name, body in entries:
            header = tarfile.TarInfo(name)
            if body in (tarfile.DIRTYPE, tarfile.SYMTYPE):
                header.type, body = body, b""
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            header.size = len(body)
            tar.addfile(header, io.BytesIO(body))
    return whole.getvalue()


def unpacked(whole):
    with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def failed_record(did, size=5):
    """It came in by `in`, and failed at the first of the two actions of `shape`."""
    times = {"created": TIME, "modified": TIME}
    segment = {"uuid": OBJECT, "offset": 0, "size": size, "did": did}
    content = {"name": "a.txt", "mediaType": None, "segments": [segment], "tags": [], "size": size}
    ingress = {"n": "in", "t": "INGRESS", "s": "COMPLETE", "c": TIME, "m": TIME, "a": 1}
    failed = {"n": "one", "ac": "x.One", "t": "TRANSFORM", "s": "ERROR", "c": TIME, "m": TIME}
    common = times | {"id": str(uuid4()), "testMode": False, "joinId": None, "coldQueued": False}
    source = common | {"name": "in", "type": "REST_DATA_SOURCE", "number": 0, "state": "COMPLETE"}
    shape = common | {"name": "shape", "type": "TRANSFORM", "number": 1, "state": "ERROR"}
    return times | {
        "did": did,
        "name": "a.txt",
        "dataSource": "in",
        "stage": "ERROR",
        "ingressBytes": size,
        "annotations": {"customer": "Zoë"},
        "messages": None,
        "replayed": None,
        "contentObjectIds": [OBJECT],
        "flows": [  # DeltaFi keeps them in no order
            shape
            | {
                "depth": 1,
                "input": {"t": ["raw"], "a": [0]},
                "actions": [failed | {"ec": "Bad", "nr": TIME, "nrr": "a policy"}],
                "pendingActions": ["one", "two"],
                "errorOrFilterCause": "Bad",
            },
            source | {"input": {}, "actions": [ingress | {"ct": [content], "md": {"k": "v"}}]},
        ],
    }


def entries_of(did, body=b"hello", record=None):
    record = record or failed_record(did, len(body))
    return [(f"{did}.json", record), (f"content/{did[:3]}/{did}/{OBJECT}", body)]

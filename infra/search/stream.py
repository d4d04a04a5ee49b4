"""Reads a batch from the records' stream."""

from base64 import b64decode
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from domain.search.projection import Write
from infra.deltafiles import DynamoDeltaFileStore
from infra.search.control import PROBE, TOUCHED

Image = dict[str, Any]


@dataclass(frozen=True)
class StreamBatch:
    written: dict[str, Write]
    touched: dict[str, Write]
    """Unchanged, but wanted by the generation that a rebuild is filling."""
    probes: list[str]


def read_batch(records: list[dict[str, Any]], store: DynamoDeltaFileStore) -> StreamBatch:
    images: defaultdict[str, list[Image | None]] = defaultdict(list)
    written, probes = set(), []
    for record in records:
        change = record["dynamodb"]
        did, old, new = change["Keys"]["did"]["S"], change.get("OldImage"), change.get("NewImage")
        if did.startswith(PROBE):
            probes += [did] if record["eventName"] == "INSERT" else []
        elif not old or not new or _version(old) != _version(new):
            written.add(did)
            images[did].append(new or None)
        elif old.get(TOUCHED) != new.get(TOUCHED):  # else the tick only leased it
            images[did].append(new)
    changes = {did: _change(each, store) for did, each in images.items()}
    return StreamBatch(
        {did: change for did, change in changes.items() if did in written},
        {did: change for did, change in changes.items() if did not in written},
        probes,
    )


def _change(images: list[Image | None], store: DynamoDeltaFileStore) -> Write:
    present = [image for image in images if image]
    if len(present) < len(images):
        return Write(0, None)
    latest = {
        name: {"B": b64decode(value["B"])} if "B" in value else value
        for name, value in max(present, key=_version).items()
    }
    return Write(min(map(_version, present)), store.from_image(latest))


def _version(image: Image) -> int:
    return int(image["version"]["N"])

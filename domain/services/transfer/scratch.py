"""What a long export or import keeps between requests, when that is too large for a checkpoint.

It lies in the content store under an id that is no DeltaFile's, so the orphan sweep removes it.
"""

from typing import TypeVar

import msgspec

from domain.engine.ports import Services
from domain.model.content import Content, Segment

T = TypeVar("T")


def keep(services: Services, id: str, value: object) -> Segment:
    [segment] = services.content.write(id, [msgspec.msgpack.encode(value)])
    return segment


def recall(services: Services, segment: Segment, kind: type[T]) -> T:
    chunks = services.content.read(Content(media_type="", segments=[segment]))
    return msgspec.msgpack.decode(b"".join(chunks), type=kind)

"""Reads an action's result, as DeltaFi's SDK writes it, into the engine's report."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

import msgspec

from domain.errors import Refused
from domain.model.content import Content, Segment
from domain.model.intake import Collected, IngressStatus, Intake, Made
from domain.model.results import (
    Child,
    Egressed,
    Errored,
    Filtered,
    Invocation,
    LogMessage,
    LogSeverity,
    Report,
    Result,
    Split,
    Transformed,
)
from domain.ports import ContentStore
from domain.services.timed.state import check_memo
from domain.values import Value

ObjectId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f-]{36}\Z")]


class _Message(Value, kw_only=True):
    severity: LogSeverity
    created: Annotated[float, msgspec.Meta(ge=0, le=10**11)]
    source: str
    message: Any


class _Output(Value, kw_only=True):
    did: str
    name: str | None = None
    content: list[Content] = []
    metadata: dict[str, Any] = {}
    annotations: dict[str, Any] = {}
    delete_metadata_keys: list[str] = []
    messages: list[_Message] = []


class _Ending(Value, kw_only=True):
    cause: str | None = None
    message: str | None = None
    """A filter's cause."""
    context: str | None = None
    annotations: dict[str, Any] = {}


class _Item(Value, kw_only=True):
    did: UUID
    delta_file_name: str | None = None
    content: list[Content] = []
    metadata: dict[str, Any] = {}
    annotations: dict[str, Any] = {}


class _Ingress(Value, kw_only=True):
    memo: str | None = None
    execute_immediate: bool = False
    status: IngressStatus = IngressStatus.HEALTHY
    status_message: str | None = None
    ingress_items: list[_Item] = []


class ActionEvent(Value, kw_only=True):
    did: str
    type: str
    messages: list[_Message] = []
    transform: list[_Output] = []
    filter: _Ending | None = None
    error: _Ending | None = None
    ingress: _Ingress | None = None


def report_of(event: ActionEvent, invocation: Invocation, store: ContentStore) -> Report:
    """Raises Refused for a result that is malformed, or whose bytes are another's or not there."""
    if event.did != invocation.did:
        raise Refused("The result is for another DeltaFile")
    given = _Ranges(segment for each in invocation.inputs for segment in segments_of(each.content))
    ends: dict[str, int] = {}
    for output in event.transform:
        for content in output.content:
            content.segments = [segment for segment in content.segments if segment.size]
        for segment in segments_of(output.content):
            if min(segment.offset, segment.size) < 0:
                raise Refused("The result has a segment with a negative offset or size")
            if given.cover(segment):
                continue
            if segment.did != invocation.did:
                raise Refused("The result refers to content that the action was not given")
            uuid = msgspec.convert(segment.uuid, ObjectId)
            ends[uuid] = max(ends.get(uuid, 0), segment.offset + segment.size)
    _check_stored(ends, store.sizes(invocation.did, ends))
    return Report(result=_result(event), messages=_messages(event.messages))


def take_items(event: ActionEvent, invocation: Invocation, intake: Intake) -> Collected:
    """A timed action's files are stored first, and then its memo. Raises Refused."""
    if event.type == "ERROR" and event.error:
        message = ": ".join(filter(None, [event.error.cause, event.error.context]))
        return Collected(status=IngressStatus.UNHEALTHY, message=message)
    if event.did != invocation.did or event.ingress is None:
        raise Refused(f"The result, of type {event.type[:100]}, is not this run's ingress result")
    ingress = event.ingress
    check_memo(ingress.memo)
    for segment in (s for item in ingress.ingress_items for s in segments_of(item.content)):
        msgspec.convert(segment.uuid, ObjectId)
        if segment.did != invocation.did or min(segment.offset, segment.size) < 0:
            raise Refused("The result refers to content that the action did not save")
    intake.take_all(
        [
            Made(
                did=str(item.did),
                name=item.delta_file_name,
                content=item.content,
                metadata=_texts(item.metadata),
                annotations=_texts(item.annotations),
            )
            for item in ingress.ingress_items
        ]
    )
    intake.keep_memo(ingress.memo)
    return Collected(
        status=ingress.status,
        message=ingress.status_message,
        execute_immediate=ingress.execute_immediate,
    )


def _check_stored(ends: dict[str, int], sizes: dict[str, int]) -> None:
    for uuid, end in ends.items():
        if uuid not in sizes:
            raise Refused(f"The result refers to the object {uuid}, which is not stored")
        if end > sizes[uuid]:
            raise Refused(
                f"The result has a segment that ends past the {sizes[uuid]:,} bytes of {uuid}"
            )


def segments_of(contents: Iterable[Content]) -> Iterator[Segment]:
    return (segment for content in contents for segment in content.segments)


def _result(event: ActionEvent) -> Result:
    match event:
        case ActionEvent(type="EGRESS"):
            return Egressed()
        case ActionEvent(type="FILTER", filter=_Ending(message=str(cause)) as end) if end:
            return Filtered(cause=cause, context=end.context, annotations=_texts(end.annotations))
        case ActionEvent(type="ERROR", error=_Ending(cause=str(cause)) as end) if end:
            return Errored(cause=cause, context=end.context, annotations=_texts(end.annotations))
        case ActionEvent(type="TRANSFORM", transform=[only]) if only.did == event.did:
            return Transformed(**_changes(only))
        case ActionEvent(type="TRANSFORM", transform=[_, *_]):
            return Split(
                children=[
                    Child(**_changes(each), name=each.name, messages=_messages(each.messages))
                    for each in event.transform
                ]
            )
    raise Refused(f"The result, of type {event.type[:100]}, holds no output or cause")


def _changes(output: _Output) -> dict[str, Any]:
    return {
        "content": output.content,
        "metadata": _texts(output.metadata),
        "annotations": _texts(output.annotations),
        "delete_metadata_keys": output.delete_metadata_keys,
    }


def _messages(messages: list[_Message]) -> list[LogMessage]:
    return [
        LogMessage(
            severity=each.severity,
            created=datetime.fromtimestamp(round(each.created, 3), UTC),
            source=each.source,
            message=_text(each.message),
        )
        for each in messages
    ]


def _texts(pairs: dict[str, Any]) -> dict[str, str]:
    return {key: _text(value) for key, value in pairs.items()}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


class _Ranges:
    """The bytes that some segments cover, merged so that a look-up is one bisection."""

    def __init__(self, segments: Iterable[Segment]) -> None:
        self._spans: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
        for segment in sorted(segments, key=lambda segment: segment.offset):
            spans, end = self._spans[segment.did, segment.uuid], segment.offset + segment.size
            if spans and segment.offset <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], end)
            else:
                spans.append([segment.offset, end])

    def cover(self, segment: Segment) -> bool:
        spans = self._spans[segment.did, segment.uuid]
        place = bisect_right(spans, segment.offset, key=lambda span: span[0])
        return place > 0 and segment.offset + segment.size <= spans[place - 1][1]

"""Large files: start an upload, send its parts to S3, and commit it."""

from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from domain.errors import Refused
from domain.rules.sources import Arrival
from domain.values import Value
from functions.api.call import Call
from functions.api.routing import json_reply, read_json, route
from functions.api.scalars import parse_did, parse_metadata
from functions.observability import logger
from functions.wiring.uploads import uploads

_PATH = "/api/v2/deltafile/uploads"


class _UploadRequest(Value, kw_only=True, forbid_unknown_fields=True):
    data_source: str
    filename: str
    media_type: str | None = None
    size: Annotated[int, msgspec.Meta(ge=0)]
    metadata: dict[str, Any] | None = None


@route("POST", _PATH, permission="DeltaFileIngress")
def begin(call: Call) -> Response:
    request = read_json(call.body, _UploadRequest, "the upload request", as_written=True)
    if not request.filename.strip():
        raise Refused("An upload's filename cannot be blank")
    arrival = Arrival(
        data_source=request.data_source,
        name=request.filename,
        media_type=(request.media_type or "").strip() or "application/octet-stream",
        size=request.size,
        metadata=parse_metadata(request.metadata or {}),
        idempotency_key=call.header("Idempotency-Key"),
    )
    return json_reply(uploads(call.wiring, call.caller.id).begin(arrival))


@route("GET", _PATH + "/{id}", permission="DeltaFileIngress")
def progress(call: Call) -> Response:
    return json_reply(uploads(call.wiring, call.caller.id).progress(_upload_id(call)))


@route("POST", _PATH + "/{id}/commit", permission="DeltaFileIngress")
def commit(call: Call) -> Response:
    committed = uploads(call.wiring, call.caller.id).commit(_upload_id(call))
    logger.info("ingress", did=committed.did, upload_id=committed.upload_id)
    return json_reply(committed)


def _upload_id(call: Call) -> str:
    return parse_did(call.request.path_params["id"])

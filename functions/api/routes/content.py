"""DeltaFi's content route."""

import base64
import re
from urllib.parse import quote

from starlette.responses import RedirectResponse, Response

from domain.engine.downloads import ContentRequest, locate
from domain.engine.updates import load
from domain.errors import Refused
from domain.services.uploads.handover import gather
from functions.api.call import Call
from functions.api.routing import BODY_BYTES, json_error, read_json, route
from functions.api.scalars import parse_did
from functions.wiring.uploads import handover

_PATH = "/api/v2/content"
# No file system takes more, and the name has to fit in a presigned URL.
_NAME_CHARACTERS = 255
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]{0,200})?", re.ASCII)


@route("GET", _PATH, permission="DeltaFileContentView")
def get_content(call: Call) -> Response:
    # Clients often leave the "+" of base64 unescaped, and it arrives as a space.
    encoded = call.request.query_params.get("content", "").replace(" ", "+")
    if not encoded:
        raise Refused("The content parameter is missing")
    try:
        text = base64.b64decode(encoded + "=" * (-len(encoded) % 4), b"-_", validate=True)
    except ValueError as error:
        raise Refused(f"The content parameter is not base64: {error}") from error
    return _send(call, text)


@route("POST", _PATH, permission="DeltaFileContentView")
def post_content(call: Call) -> Response:
    return _send(call, call.body)


def _send(call: Call, text: bytes) -> Response:
    request = read_json(text, ContentRequest, "the content request")
    content = locate(load(call.wiring, parse_did(request.did)), request)
    well_formed = _MEDIA_TYPE.fullmatch(content.media_type)
    media_type = content.media_type if well_formed else "application/octet-stream"
    disposition = _attachment(content.name or "content")
    if content.size <= BODY_BYTES:
        headers = {
            "Content-Type": media_type,
            "Content-Disposition": disposition,
            # A user's content must never run as a page of this origin.
            "Content-Security-Policy": "sandbox; default-src 'none'",
        }
        return Response(gather(call.wiring, content.segments), headers=headers)
    if whole := handover(call.wiring).whole_object(content, call.deadline):
        url = whole.url(media_type, disposition)
        return RedirectResponse(url, 303, {"Cache-Control": "no-store"})
    reply = json_error(503, "The content is still being put together. Ask again to go on.")
    reply.headers["Retry-After"] = "1"
    return reply


def _attachment(name: str) -> str:
    name = name[-_NAME_CHARACTERS:]
    plain = re.sub(r'[^ -~]|["\\]', "_", name)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{exact}'

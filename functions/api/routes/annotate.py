"""DeltaFi's annotate routes: the query string holds the annotations."""

from starlette.responses import PlainTextResponse, Response

from domain.engine.annotate import annotate_one
from domain.errors import Refused
from functions.api.call import Call
from functions.api.routing import route, text_error
from functions.api.scalars import parse_did

_PATH = "/api/v2/deltafile/annotate/{did}"
_OVERWRITING = "/allowOverwrites"


@route("POST", _PATH, _PATH + _OVERWRITING, permission="DeltaFileMetadataWrite", errors=text_error)
def annotate(call: Call) -> Response:
    did = parse_did(call.request.path_params["did"])
    call.audit("annotate", did=did)
    annotations: dict[str, str] = {}
    for key, value in call.request.query_params.multi_items():
        if annotations.setdefault(key, value) != value:
            raise Refused(f"The annotation {key[:100]!r} is given twice, with different values")
    if not annotations:
        raise Refused("Give the annotations in the query string, as ?key=value")
    overwriting = call.request.url.path.endswith(_OVERWRITING)
    annotate_one(call.wiring, did, annotations, allow_overwrites=overwriting)
    return PlainTextResponse("Success")

"""The samples in events/. A file's name starts with the name of its function."""

import json

from infra.local.template import PROJECT

_PATHS = sorted((PROJECT / "events").glob("*.json"))

SAMPLES = {
    path.stem: (path.stem.partition("-")[0], json.loads(path.read_bytes()))
    for path in sorted(_PATHS, key=lambda path: path.stem != "api-ingress")  # the rest follow it
}


def check_result(result):
    reported = result if isinstance(result, dict) else {}
    assert reported.get("statusCode", 200) == 200, result
    assert not reported.get("batchItemFailures"), result

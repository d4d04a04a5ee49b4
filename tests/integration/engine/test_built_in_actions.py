"""Built-in actions in real flows, from ingress to a sink."""

import io
import json
import zipfile

from tests.support import flows
from tests.support.flows import action


def test_a_zip_of_spreadsheets_arrives_as_json_files(stack, listener):
    flows.source(stack, "zips", "zipped")
    flows.transform(
        stack,
        "unpack",
        "zipped",
        [{"topic": "json", "condition": "hasMediaType('application/json')"}],
        action("compress.Decompress"),
        action("split.Split"),
        action("replace.ReplaceText", searchValue=" EUR", replacement=""),
        action("convert.Convert", inputFormat="CSV", outputFormat="JSON", mediaTypes="text/csv"),
    )
    url = listener.url + "/{{ metadata['team'] }}/{{ content[0].name.urlEncode() }}"
    flows.sink(stack, "out", "json", action("egress.HttpEgress", url=url))
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writing:
        writing.writestr("é #1.csv", "\ufeffid;price\r\n1;2,50 EUR\r\n")
        writing.writestr("b.csv", "id,price\n2,3\n")

    stack.ingest("zips", archive.getvalue(), "a.zip", {"team": "red"}, "application/zip")
    stack.settle()

    assert {request.path: json.loads(request.body) for request in listener.requests} == {
        "/red/%C3%A9%20%231.json": [{"id": "1", "price": "2,50"}],
        "/red/b.json": [{"id": "2", "price": "3"}],
    }

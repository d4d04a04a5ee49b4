"""The ingress route."""

import base64
import io
import json
import tarfile
from base64 import b64encode
from urllib.parse import quote

import pytest
from botocore.exceptions import EndpointConnectionError

from tests.support.flows import sink, source

GOOD = {"DataSource": "in", "Filename": "a.txt", "Content-Type": "text/plain"}


def post(stack, body=b"hello", **changes):
    headers = {name: value for name, value in (GOOD | changes).items() if value is not None}
    return stack.request("POST", "/api/v2/deltafile/ingress", headers=headers, body=body)


def download(stack, did):
    pointer = json.dumps({"did": did, "flowNumber": 0, "contentIndex": 0}).encode()
    return stack.request("GET", f"/api/v2/content?content={base64.b64encode(pointer).decode()}")


def metadata_of(stack, did):
    file = stack.deltafile(did)
    return file.metadata(file.flows[0])


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", "image/png"])
@pytest.mark.parametrize("body", [bytes(range(256)) * 3, b"", "Å\r\n".encode()])
def test_every_byte_and_any_name_come_out_as_they_went_in(stack, listener, media_type, body):
    name = "Årsbok 日本語.pdf"
    source(stack, "in", "raw")
    sink(stack, "out", "raw", listener.url)

    did = stack.ingest("in", body, name=name, media_type=media_type)
    stack.settle()

    reply = download(stack, did)
    assert (listener.delivered, reply.body) == ([body], body)
    assert json.loads(listener.requests[0].headers["Metadata"])["filename"] == name
    assert stack.deltafile(did).name == name
    assert reply.headers["content-type"] == media_type
    assert quote(name) in reply.headers["content-disposition"]


@pytest.mark.parametrize(
    ("headers", "text"),
    [
        ({"Metadata": "{oops"}, "Could not parse metadata"),
        ({"Metadata": "[1]"}, "Could not parse metadata"),
        ({"Metadata": '{"a": "\\ud800"}'}, "Could not parse metadata"),
        ({"Metadata": '{"a":' + "[" * 4000 + "]" * 4000 + "}"}, "Could not parse metadata"),
        ({"Filename": None}, "Filename must be passed in as a header"),
        ({"DataSource": None}, "DataSource must be passed in as a header"),
        ({"Content-Type": None}, "Content-Type must be passed in as a header"),
        ({"DataSource": "nope"}, "The rest data source named nope is not installed"),
        ({"DataSource": "off"}, "The rest data source named off is not running"),
        ({"Content-Type": "application/flowfile-v3"}, "Could not unpack the body"),
        ({"Content-Type": "application/flowfile"}, "Could not unpack the body"),
    ],
)
def test_a_bad_request_names_its_cause_and_stores_nothing(stack, headers, text):
    source(stack, "in", "raw")
    source(stack, "off", "raw", state=None)
    stack.calls.clear()

    reply = post(stack, **headers)

    assert (reply.status, reply.text[: len(text)]) == (400, text)
    assert {call.operation for call in stack.calls} <= {"GetItem"}


def test_what_is_past_a_limit_is_refused(stack):
    source(stack, "in", "raw")

    body, name = post(stack, b"x" * 4_500_001), post(stack, Filename="n" * 4097)

    assert (body.status, name.status) == (413, 413)
    assert "/api/v2/deltafile/uploads" in body.text
    assert "4,096" in name.text


def test_metadata_stands_in_for_headers_and_overrides_the_sources(stack):
    config = {"annotations": {"fixed": "1", "team": "none"}, "metadataPatterns": ["a\\..*"]}
    config["discardPrefix"] = "a."
    source(stack, "in", "raw", metadata={"kept": "s", "n": "s"}, annotationConfig=config)
    sent = {"filename": "b.txt", "dataSource": "in", "n": 5, "o": {"k": None}, "a.team": "red"}

    did = post(stack, Filename=None, DataSource=None, Metadata=json.dumps(sent)).text

    assert stack.deltafile(did).name == "b.txt"
    assert metadata_of(stack, did) == sent | {"kept": "s", "n": "5", "o": '{"k":null}'}
    assert stack.deltafile(did).annotations == {"fixed": "1", "team": "red"}


def test_an_idempotency_key_gives_one_deltafile_for_each_source(stack, listener):
    source(stack, "in", "raw")
    source(stack, "other", "raw")
    sink(stack, "out", "raw", listener.url)
    key = {"Idempotency-Key": "k1"}

    dids = [stack.ingest(name, name.encode(), headers=key) for name in ("in", "in", "other")]
    stack.settle()

    assert dids[0] == dids[1] != dids[2]
    assert post(stack, **key).headers["idempotent-replayed"] == "true"
    assert "idempotent-replayed" not in post(stack).headers
    assert sorted(listener.delivered) == [b"in", b"other"]


def fail(stack, operation):
    def interceptor(call, proceed):
        if call.operation == operation:
            raise EndpointConnectionError(endpoint_url="emulator")
        return proceed()

    stack.interceptors.append(interceptor)


@pytest.mark.parametrize(("operation", "status"), [("PutObject", 507), ("PutItem", 503)])
def test_a_file_that_could_not_be_kept_is_not_accepted(stack, operation, status):
    source(stack, "in", "raw")
    fail(stack, operation)

    assert post(stack).status == status


def test_an_accepted_file_moves_although_its_message_was_never_sent(stack, listener):
    source(stack, "in", "raw")
    sink(stack, "out", "raw", listener.url)
    fail(stack, "SendMessageBatch")
    did = stack.ingest("in")
    stack.interceptors.clear()

    stack.clock.advance(16 * 60)
    stack.run_for(5)

    assert (listener.delivered, stack.deltafile(did).requeue_count) == ([b"hello"], 1)


def test_a_rate_limit_refills_continuously(stack):
    source(stack, "in", "raw")
    stack.graphql("""mutation { setRestDataSourceRateLimit(name: "in",
      rateLimit: {unit: FILES, maxAmount: 3, durationSeconds: 30}) }""")

    assert [post(stack).status for _ in range(4)] == [200, 200, 200, 429]
    assert post(stack).text == "Rate limit exceeded - in allows 3 files per 30 seconds"
    stack.clock.advance(10)
    assert [post(stack).status for _ in range(2)] == [200, 429]


def test_a_byte_limit_admits_a_large_file_and_then_pays_off_the_debt(stack):
    source(stack, "in", "raw")
    stack.graphql("""mutation { setRestDataSourceRateLimit(name: "in",
      rateLimit: {unit: BYTES, maxAmount: 10, durationSeconds: 10}) }""")

    assert post(stack, b"x" * 30).status == 200
    stack.clock.advance(20)
    assert post(stack).status == 429
    stack.clock.advance(1)
    assert post(stack).status == 200


def streamed(magic, *entries):
    def text(value):
        return len(value.encode()).to_bytes(2) + value.encode()

    return b"".join(
        magic
        + len(attributes).to_bytes(2)
        + b"".join(text(key) + text(value) for key, value in attributes.items())
        + len(body).to_bytes(8)
        + body
        for attributes, body in entries
    )


@pytest.mark.parametrize(("version", "magic"), [("v2", b""), ("v3", b"NiFiFF3")])
def test_each_flowfile_entry_is_a_file_under_its_own_name(stack, version, magic):
    source(stack, "in", "raw")
    package = streamed(magic, ({"filename": "å", "k": "a"}, b"1"), ({"filename": "b"}, b"22"))
    headers = {"Content-Type": f"application/flowfile-{version}", "Metadata": '{"k": "header"}'}

    dids = post(stack, package, Filename=None, **headers).text.split(",")

    assert [stack.deltafile(did).name for did in dids] == ["å", "b"]
    assert [download(stack, did).body for did in dids] == [b"1", b"22"]
    assert metadata_of(stack, dids[0])["k"] == "header"


def test_a_package_passes_a_rate_limit_whole_or_not_at_all_and_every_entry_counts(stack):
    source(stack, "in", "raw")
    stack.graphql("""mutation { setRestDataSourceRateLimit(
      name: "in", rateLimit: {unit: FILES, maxAmount: 2, durationSeconds: 60}
    ) }""")
    package, statuses = streamed(b"", *[({}, b"1")] * 4), []

    for wait in (0, 89, 1):
        stack.clock.advance(wait)
        statuses.append(post(stack, package, **{"Content-Type": "application/flowfile-v2"}).status)

    assert statuses == [200, 429, 200]
    assert [call.operation for call in stack.calls].count("PutObject") == 8


def test_text_that_the_gateway_altered_is_refused(stack):
    source(stack, "in", "raw")
    headers = {name.lower(): value for name, value in GOOD.items()} | {"host": "127.0.0.1"}
    event = stack.gateway.event("POST", "/api/v2/deltafile/ingress", headers, b"Malm\xf6")
    altered = event | {"body": "Malm\ufffd", "isBase64Encoded": False}

    assert stack.invoke("api", altered)["statusCode"] == 400
    assert post(stack, "Malm\ufffd".encode()).status == 200

    del event["headers"]["content-length"]
    assert stack.invoke("api", altered)["statusCode"] == 400
    binary = event | {"body": b64encode("Malm\ufffd".encode()).decode()}
    assert stack.invoke("api", binary)["statusCode"] == 200


def test_a_version_1_flowfile_is_a_tar_of_attributes_and_content(stack):
    source(stack, "in", "raw")
    attributes = b"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE properties SYSTEM "properties.dtd">
<properties><comment>x</comment>\n<entry key="k">a &amp; b</entry>\n</properties>"""
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w") as archive:
        for name, data in (("flowfile.attributes", attributes), ("flowfile.content", b"body")):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))

    did = post(stack, package.getvalue(), **{"Content-Type": "application/flowfile"}).text

    assert (metadata_of(stack, did), download(stack, did).body) == ({"k": "a & b"}, b"body")

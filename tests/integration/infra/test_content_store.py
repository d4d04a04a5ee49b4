import random

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError
from botocore.response import StreamingBody

from domain.errors import NotFound, Refused, TryLater
from domain.model.content import Content
from infra import aws
from infra.content import PART_BYTES, S3ContentStore, object_key
from tests.support.actions import DID, MemoryContent


@pytest.fixture
def bucket(stack):
    return stack.template.ref("ContentBucket")


def stored(store, *chunks):
    return Content(media_type="a/b", segments=store.write(DID, chunks))


@pytest.mark.parametrize("kind", ["s3", "memory"])
def test_ranges_across_objects_are_read_until_the_objects_are_deleted(bucket, kind):
    store = S3ContentStore(bucket) if kind == "s3" else MemoryContent()
    assert stored(store, b"", b"").segments == []
    content = stored(store, b"", b"0123", b"45")
    content.segments += stored(store, b"6789").segments
    assert b"".join(store.read(content)) == b"0123456789"
    assert b"".join(store.read(content.slice(4, 3))) == b"456"
    store.delete(content.segments * 2)
    with pytest.raises(NotFound):
        list(store.read(content))


@pytest.mark.parametrize(
    ("size", "parts"), [(PART_BYTES - 1, 0), (PART_BYTES, 1), (PART_BYTES + 9, 2)]
)
def test_large_content_goes_up_in_parts(bucket, size, parts):
    data, store = random.Random(1).randbytes(size), S3ContentStore(bucket)
    content = stored(store, data[:5], data[5:])
    assert (content.size, b"".join(store.read(content)) == data) == (size, True)
    key = object_key(content.segments[0])
    assert key.startswith(f"content/6f1/{DID}/")
    etag = aws.client("s3").head_object(Bucket=bucket, Key=key)["ETag"]
    assert int(etag.strip('"').partition("-")[2] or 0) == parts


def test_a_write_whose_source_fails_leaves_nothing(bucket):
    def chunks():
        yield bytes(PART_BYTES + 1)
        raise Refused("bad row")

    with pytest.raises(Refused, match="bad row"):
        S3ContentStore(bucket).write(DID, chunks())
    assert not aws.client("s3").list_multipart_uploads(Bucket=bucket).get("Uploads")
    assert aws.client("s3").list_objects_v2(Bucket=bucket, Prefix="content/")["KeyCount"] == 0


def test_a_dropped_read_goes_on_where_it_stopped(bucket, monkeypatch):
    store, read = S3ContentStore(bucket), StreamingBody.read
    content = stored(store, b"0123456789")

    def three_bytes_then_silence(body, amt):
        if body.tell():
            raise ReadTimeoutError(endpoint_url="s3")
        return read(body, 3)

    monkeypatch.setattr(StreamingBody, "read", three_bytes_then_silence)
    assert b"".join(store.read(content)) == b"0123456789"


def test_throttling_is_a_passing_fault(bucket, monkeypatch):
    def slow_down(**_):
        raise ClientError({"Error": {"Code": "SlowDown"}}, "Any")

    store = S3ContentStore(bucket)
    content = stored(store, b"x")
    for operation in ("get_object", "put_object", "delete_objects"):
        monkeypatch.setattr(aws.client("s3"), operation, slow_down)
    for use in (
        lambda: list(store.read(content)),
        lambda: stored(store, b"x"),
        lambda: store.delete(content.segments),
    ):
        with pytest.raises(TryLater, match="SlowDown"):
            use()

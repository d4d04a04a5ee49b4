"""The S3 inbox."""

import json

import pytest

from domain.services.uploads import inbox as rules
from infra import inbox as s3_inbox
from infra.aws import client
from tests.support import flows


@pytest.fixture(autouse=True)
def passthrough(stack, listener):
    flows.source(stack, "in", "raw")
    flows.sink(stack, "out", "raw", listener.url)


def put(stack, key, body=b"hello", **more):
    client("s3").put_object(Bucket=stack.template.ref("ContentBucket"), Key=key, Body=body, **more)


def objects(stack, prefix):
    s3, bucket = client("s3"), stack.template.ref("ContentBucket")
    listed = s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
    return {o["Key"]: s3.get_object(Bucket=bucket, Key=o["Key"])["Body"].read() for o in listed}


def files(stack):
    items = client("dynamodb").scan(TableName=stack.template.ref("DeltaFilesTable"))["Items"]
    return [stack.deltafile(item["did"]["S"]) for item in items]


@pytest.mark.parametrize("name", ["2026/a b+c %41.txt", "Årsbok.txt"])
def test_an_object_becomes_one_file_though_its_event_comes_twice(stack, listener, name):
    metadata = {"team": "red", "city": "=?UTF-8?B?TWFsbcO2?="}
    put(stack, f"inbox/in/{name}", ContentType="text/csv", Metadata=metadata)

    events = stack.queues["inbox"].receive()
    stack.invoke("inbox", {"Records": events})
    stack.queues["inbox"].deliver(events)
    stack.settle()

    [file] = files(stack)
    assert (file.name, file.metadata(file.flows[0])) == (name, {"team": "red", "city": "Malmö"})
    assert file.input_content(file.flows[0])[0].media_type == "text/csv"
    assert listener.delivered == [b"hello"]
    assert objects(stack, "inbox/") == {}


def test_an_object_left_behind_by_a_crash_is_not_taken_twice(stack, listener):
    def fail_to_remove(call, proceed):
        if call.operation == "DeleteObject":
            raise RuntimeError("died")
        return proceed()

    put(stack, "inbox/in/a")
    stack.interceptors.append(fail_to_remove)
    stack.settle(allow_failures=True)
    assert objects(stack, "inbox/")
    stack.interceptors.clear()
    stack.clock.advance(661)
    stack.settle()

    assert (listener.delivered, objects(stack, "inbox/")) == ([b"hello"], {})


def test_the_same_bytes_put_again_later_are_another_file(stack, listener):
    for _ in range(2):
        put(stack, "inbox/in/a")
        stack.settle()
        stack.clock.advance(1)

    assert listener.delivered == [b"hello", b"hello"]


def test_an_object_that_replaces_one_being_taken_is_not_lost(stack, listener):
    def replace_first(call, proceed):
        if call.operation == "DeleteObject":
            stack.interceptors.clear()
            put(stack, "inbox/in/a", b"second")
        return proceed()

    put(stack, "inbox/in/a", b"first")
    stack.interceptors.append(replace_first)
    stack.settle()

    assert sorted(listener.delivered) == [b"first", b"second"]


def test_a_large_object_is_copied_in_parts(stack, listener, monkeypatch):
    monkeypatch.setattr(s3_inbox, "COPY_BYTES", 5 * 1024 * 1024)
    data = bytes(range(251)) * 21_000
    put(stack, "inbox/in/a", data)
    stack.settle()

    assert listener.delivered == [data]
    assert [call.operation for call in stack.calls].count("UploadPartCopy") == 2


def test_folder_markers_and_the_test_event_make_nothing_but_an_empty_file_does(stack):
    put(stack, "inbox/", b"")
    put(stack, "inbox/in/", b"")
    put(stack, "inbox/in/empty", b"")
    test_event = json.dumps({"Event": "s3:TestEvent"})
    client("sqs").send_message(QueueUrl=stack.template.ref("InboxQueue"), MessageBody=test_event)
    stack.settle()

    assert [(file.name, file.ingress_bytes) for file in files(stack)] == [("empty", 0)]
    assert objects(stack, "refused/") == {}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("nowhere/a b.txt", "nowhere is not installed"),
        ("loose.txt", "inbox/<data source>/<file name>"),
        ("nowhere/" + "é" * 504, "nowhere is not installed"),
    ],
    ids=["unknown source", "no source", "longest key"],
)
def test_each_refused_object_is_kept_with_its_reason(stack, path, reason):
    for body in (b"first", b"second"):
        put(stack, f"inbox/{path}", body)
        stack.settle()

    refused = objects(stack, "refused/")
    notes = [json.loads(body) for key, body in refused.items() if key.endswith(".reason.json")]
    assert sorted(refused[note["keptAt"]] for note in notes) == [b"first", b"second"]
    assert all(reason in note["reason"] and note["key"] == f"inbox/{path}" for note in notes)
    assert max(len(key.encode()) for key in refused) <= 1024
    assert (objects(stack, "inbox/"), files(stack)) == ({}, [])


def test_an_object_over_the_limit_stays_where_it_is(stack, monkeypatch):
    monkeypatch.setattr(rules, "FILE_BYTES", 4)
    monkeypatch.setattr("domain.services.uploads.multipart.FILE_BYTES", 4)
    put(stack, "inbox/in/a")
    stack.settle()

    [note] = map(json.loads, objects(stack, "refused/in/").values())
    assert "over the limit" in note["reason"]
    assert objects(stack, "inbox/") == {note["keptAt"]: b"hello"}


def test_a_rate_limit_makes_an_object_wait_as_long_as_it_takes(stack, listener):
    stack.graphql("""mutation { setRestDataSourceRateLimit(
      name: "in", rateLimit: {unit: FILES, maxAmount: 1, durationSeconds: 7200}) }""")
    put(stack, "inbox/in/a", b"a")
    put(stack, "inbox/in/b", b"b")
    seen = []
    for _ in range(10):
        stack.settle()
        seen.append(len(listener.delivered))
        stack.clock.advance(900)

    assert seen == [1] * 8 + [2] * 2
    assert (objects(stack, "refused/"), stack.queued("InboxDeadLetterQueue")) == ({}, 0)

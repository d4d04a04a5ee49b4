"""The product end to end on MiniStack, where a call that its role does not grant is refused."""

import io
import os
import zipfile
from contextlib import suppress

import pytest

from functions.wiring.core import Wiring
from infra.aws import client
from tests.end_to_end.ministack.emulator import StackUnderRoles
from tests.support import flows, plugins, policies, uploads
from tests.support.actions import type_name
from tests.support.flows import action, sink, source, transform

MEGABYTE = 1024 * 1024


def found(stack, **filter):
    query = "query($f: DeltaFilesFilter) { deltaFiles(filter: $f) { deltaFiles { did } } }"
    return {each["did"] for each in stack.graphql(query, f=filter)["deltaFiles"]["deltaFiles"]}


def keys(bucket, prefix=""):
    listing = client("s3").list_objects_v2(Bucket=bucket, Prefix=prefix)
    return [each["Key"] for each in listing.get("Contents", [])]


def passthrough(stack, listener, **more):
    source(stack, "in", "raw")
    sink(stack, "out", "raw", listener.url, **more)


def test_a_file_is_routed_delivered_found_and_read_back(stack, listener):
    source(stack, "in", "raw")
    transform(stack, "hash", "raw", "hashed", action("hash.HashContent", metadataKey="sha"))
    sink(stack, "out", {"topic": "hashed", "condition": "metadata['sha'] != null"}, listener.url)
    body = bytes(range(256))

    did = stack.ingest("in", body, "Årsbok 日本語.pdf", media_type="application/pdf")
    stack.settle()

    assert listener.delivered == [body]
    assert found(stack, stage="COMPLETE") == {did}
    assert uploads.ask_for_content(stack, did).body == body
    assert stack.graphql("{ deltaFileStats { totalCount } }")["deltaFileStats"]["totalCount"] == 1


def test_a_paused_sink_holds_its_data_until_a_tick_after_it_runs(stack, listener):
    passthrough(stack, listener, state="PAUSED")
    did = stack.ingest("in")
    stack.run_for(20)
    assert (listener.delivered, found(stack, paused=True)) == ([], {did})

    flows.set_state(stack, "DATA_SINK", "out", "RUNNING")

    assert stack.run_until(lambda: listener.delivered) == [b"hello"]


def test_errors_are_resumed_and_replayed_by_bulk_jobs(stack, listener):
    passthrough(stack, listener)
    listener.status = 500
    dids = {stack.ingest("in") for _ in range(3)}
    stack.settle()
    assert found(stack, stage="ERROR") == dids
    listener.status = 200

    for operation, stage in (("resumeMatching", "ERROR"), ("replayMatching", "COMPLETE")):
        mutation = f"mutation {{ r: {operation}(filter: {{stage: {stage}}}) {{ success }} }}"
        assert stack.graphql(mutation)["r"] == [{"success": True}] * 3
        stack.settle()

    assert len(listener.delivered) == 6


def test_a_split_is_joined_again_and_aged_off(stack, listener):
    source(stack, "in", "raw")
    unzip = action("compress.Decompress", format="zip")
    transform(stack, "cut", "raw", "parts", unzip, action("split.Split"))
    transform(stack, "glue", "parts", "whole", action("merge.Merge", join={"maxAge": "PT20S"}))
    sink(stack, "out", "whole", listener.url)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in "abc":
            archive.writestr(name, name)

    stack.ingest("in", packed.getvalue(), media_type="application/zip")
    [joined] = stack.run_until(lambda: listener.delivered)
    assert sorted(joined) == sorted(b"abc")

    stack.run_until(lambda: len(found(stack, terminalStage=True)) == 5)
    stack.clock.advance(14 * 24 * 3600)
    policies.run_passes(stack)
    stack.run_until(lambda: not found(stack))
    assert policies.stored_objects(stack) == []


def test_a_large_record_spills_and_is_still_indexed(stack, listener):
    passthrough(stack, listener)
    metadata = {f"key{number}": os.urandom(2000).hex() for number in range(25)}

    did = uploads.upload(stack, b"hello", metadata=metadata)
    stack.settle()

    assert keys(stack.template.ref("SpillBucket"), f"deltafiles/{did}")
    assert found(stack, dataSources=["in"]) == {did}


def test_large_files_come_and_go_by_presigned_url(stack, listener):
    source(stack, "in", "raw")
    transform(
        stack, "glue", "raw", "whole", action("merge.Merge", join={"maxAge": "PT1H", "maxNum": 2})
    )
    sink(stack, "out", "whole", listener.url)
    half = os.urandom(6 * MEGABYTE)

    first, _ = uploads.upload(stack, half), uploads.upload(stack, half)
    stack.run_until(lambda: listener.delivered)

    assert uploads.follow(uploads.ask_for_content(stack, first)).content == half
    [joined] = stack.deltafile(first).child_dids
    merged = uploads.ask_for_content(stack, joined, actionIndex=0)
    assert uploads.follow(merged).content == half * 2


def test_the_inbox_takes_one_object_and_refuses_another(stack, listener):
    passthrough(stack, listener)
    bucket = stack.template.ref("ContentBucket")

    for key in ("inbox/in/a b+c.txt", "inbox/absent/d.txt"):
        client("s3").put_object(Bucket=bucket, Key=key, Body=b"dropped")
    stack.run_until(lambda: not keys(bucket, "inbox/"))

    assert listener.delivered == [b"dropped"]
    assert keys(bucket, "refused/absent/")


def test_egress_reads_its_secret_and_writes_only_to_a_listed_bucket(stack, listener):
    client("ssm").put_parameter(Name="/deltafiles/deltafiles/key", Value="k", Type="SecureString")
    source(stack, "in", "raw")
    post = action("egress.HttpEgress", url=listener.url, secretHeaders={"X-Key": "key"})
    sink(stack, "out", "raw", post)
    for bucket in ("partner", "stranger"):
        client("s3").create_bucket(Bucket=bucket)
        sink(stack, bucket, "raw", action(type_name("S3Egress"), bucket=bucket))

    stack.ingest("in")
    stack.settle()

    assert listener.requests[0].headers["X-Key"] == "k"
    assert (len(keys("partner")), keys("stranger")) == (1, [])
    stack.denied.remove(("action", "PutObject"))
    stack.calls[:] = [call for call in stack.calls if call.params.get("Bucket") != "stranger"]


def test_a_plugin_is_installed_and_run(stack, listener):
    plugins.FakePlugin(stack)
    plugins.install(stack)
    source(stack, "in", "raw")
    transform(stack, "stamp", "raw", "stamped", action("com.example.Stamp"))
    sink(stack, "out", "stamped", listener.url)

    stack.ingest("in")

    assert stack.run_until(lambda: listener.delivered) == [b"hello"]


def test_work_that_keeps_failing_is_done_by_the_dead_letter_function(stack, listener, monkeypatch):
    passthrough(stack, listener)
    monkeypatch.setattr("functions.action.handler.RETRY_SECONDS", 0)
    stack.ingest("in")

    with monkeypatch.context() as broken:
        broken.setattr(Wiring, "run_action", lambda *_: 1 / 0)
        while stack.deliver("action", allow_failures=True):
            pass
    assert stack.deliver("dead_letter") == 1

    assert listener.delivered == [b"hello"]


def test_the_index_is_rebuilt(stack, listener):
    passthrough(stack, listener)
    did = stack.ingest("in")
    stack.settle()

    stack.graphql("mutation { rebuildSearchIndex(shards: 3) { live { number } } }")

    def rebuilt():
        return stack.graphql("{ searchIndex { rebuild { state } } }")["searchIndex"]["rebuild"]

    stack.run_until(lambda: rebuilt() == {"state": "COMPLETE"})

    assert found(stack, dataSources=["in"]) == {did}


@pytest.mark.parametrize(
    ("function", "grant", "operation"),
    [
        ("api", "s3:PutObject", "PutObject"),
        ("api", "sqs:SendMessage", "SendMessageBatch"),
        ("action", "dynamodb:GetItem", "GetItem"),
        ("index", "dynamodb:PutItem", "PutItem"),
        ("tick", "dynamodb:Query", "Query"),
    ],
)
def test_a_grant_that_is_taken_away_is_missed(emulator, listener, function, grant, operation):
    with StackUnderRoles(emulator, revoked=(function, grant)) as stack:
        passthrough(stack, listener)
        with suppress(AssertionError):
            stack.ingest("in")
            stack.run_for(5)

    assert stack.denied == {(function, operation)}

"""The samples in events/ follow one file through the example flows."""

import base64
import json

import pytest

from functions.cli.demo import load_flows
from infra.aws import client
from tests.support.events import SAMPLES, check_result


@pytest.fixture
def run(stack, listener):
    load_flows(stack.gateway, listener.url)

    def run_sample(name):
        result = stack.invoke(*SAMPLES[name])
        check_result(result)
        return result

    return run_sample


def body(result):
    return base64.b64decode(result["body"]).decode()


def test_every_function_has_a_sample_that_it_accepts(stack, run):
    for name in SAMPLES:
        run(name)
    assert {function for function, _ in SAMPLES.values()} == stack.handlers.keys()


def test_the_query_finds_the_file_that_was_sent(run):
    run("api-ingress")
    assert json.loads(body(run("api-graphql")))["data"]["deltaFile"]["name"] == "sample.txt"


@pytest.mark.parametrize("name", ["action", "dead_letter"])
def test_a_message_runs_that_files_first_action(stack, run, name):
    did = body(run("api-ingress"))
    run(name)
    assert stack.deltafile(did).flows[1].actions[0].state == "COMPLETE"


def test_the_stream_record_makes_that_file_searchable(stack, run):
    did = body(run("api-ingress"))
    run("index")
    found = stack.graphql(
        '{ deltaFiles(filter: {dataSources: ["documents"]}) { deltaFiles { did } } }'
    )
    assert found["deltaFiles"]["deltaFiles"] == [{"did": did}]


def test_the_s3_event_takes_its_object_in(stack, run, listener):
    bucket = stack.template.ref("ContentBucket")
    client("s3").put_object(Bucket=bucket, Key="inbox/documents/sample file.txt", Body=b"Hello")
    client("sqs").purge_queue(QueueUrl=stack.template.ref("InboxQueue"))  # the real event

    run("inbox")
    stack.settle()

    assert listener.delivered == [b"Hello"]


def test_the_bulk_message_moves_its_job_on(stack, run):
    did = body(run("api-ingress"))
    stack.settle()
    stack.graphql("""mutation {
      startBulkJob(input: {operation: PIN, filter: {}, idempotencyKey: "sample"}) { id }
    }""")
    client("sqs").purge_queue(QueueUrl=stack.template.ref("BulkQueue"))  # the real message

    run("bulk")
    stack.settle()

    assert stack.deltafile(did).pinned

"""The actions as they are wired, with S3 and Parameter Store behind them."""

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError

from domain.actions import runner
from domain.errors import TryLater
from domain.model.content import Content
from domain.model.results import ActionInput, Egressed
from functions.wiring.core import wiring
from infra import aws
from tests.support.actions import DID, invocation, type_name


def run(action, name="é +.txt", **parameters):
    segments = wiring().content.write(DID, [b"bytes"])
    inputs = [ActionInput(content=[Content(name=name, media_type="a/b", segments=segments)])]
    return runner.run(invocation(parameters, inputs, type_name(action)), wiring().tools).result


def put_secret(path, value):
    aws.client("ssm").put_parameter(Name=path, Value=value, Type="SecureString", Overwrite=True)


def test_s3_egress_writes_the_same_object_each_time(stack):
    aws.client("s3").create_bucket(Bucket="partner")
    for _ in range(2):
        result = run("S3Egress", bucket="partner", keyPrefix="in/", objectMetadata={"who": "Zoë"})
        assert result == Egressed()
    assert aws.client("s3").list_objects_v2(Bucket="partner")["KeyCount"] == 1
    stored = aws.client("s3").get_object(Bucket="partner", Key=f"in/{DID}/é +.txt")
    assert (stored["Body"].read(), stored["ContentType"]) == (b"bytes", "a/b")
    assert stored["Metadata"] == {"did": DID, "idempotency-key": "key-1", "who": "Zo%C3%AB"}


def test_s3_egress_refuses_the_stacks_buckets_and_names_a_missing_one(stack):
    own = [each["Name"] for each in aws.client("s3").list_buckets()["Buckets"]]
    assert len(own) >= 2
    for bucket in own:
        assert "own bucket" in run("S3Egress", bucket=bucket).context
    error = run("S3Egress", bucket="absent")
    assert error.cause == "Unable to write to S3"
    assert "NoSuchBucket" in error.context
    assert not error.passing


def test_a_name_cannot_leave_the_prefix(stack):
    aws.client("s3").create_bucket(Bucket="partner")
    assert run("S3Egress", "../..\\a..b", bucket="partner", keyPrefix="in/") == Egressed()
    for given in ({"key": "../x"}, {"keyPrefix": "in/../"}, {"keyPrefix": "in/.", "key": "./x"}):
        assert "leave its prefix" in run("S3Egress", bucket="partner", **given).context
    listed = aws.client("s3").list_objects_v2(Bucket="partner")["Contents"]
    assert [each["Key"] for each in listed] == [f"in/{DID}/__/__\\a..b"]


def answered(code, status, headers=()):
    metadata = {"HTTPStatusCode": status, "HTTPHeaders": dict(headers)}
    reply = {"Error": {"Code": code}, "ResponseMetadata": metadata}
    return ClientError(reply, "PutObject")


def test_which_faults_of_a_bucket_are_passing(stack, monkeypatch):
    put = aws.client("s3").put_object
    for fault, passing, wait in [
        (answered("SlowDown", 503, {"retry-after": "7"}), True, 7),
        (answered("RequestTimeout", 400), True, None),
        (EndpointConnectionError(endpoint_url="there"), True, None),
        (answered("AccessDenied", 403), False, None),
    ]:

        def failing(fault=fault, **request):
            if request["Bucket"] == "partner":
                raise fault
            return put(**request)

        monkeypatch.setattr(aws.client("s3"), "put_object", failing)
        error = run("S3Egress", bucket="partner")
        assert (error.passing, error.retry_after) == (passing, wait)


def test_a_rotated_secret_is_used_within_a_minute(stack, listener):
    path = wiring().settings.secrets_prefix.rstrip("/") + "/partner/token"
    for value, name, wait in [("1", "partner/token", 59), ("2", path, 1), ("3", path, 0)]:
        put_secret(path, value)
        run("HttpEgress", url=listener.url, secretHeaders={"X-Key": name})
        stack.clock.advance(wait)
    assert [request.headers["X-Key"] for request in listener.requests] == ["1", "1", "3"]


def test_a_secret_that_is_absent_or_outside_the_prefix_stops_the_request(stack, listener):
    put_secret("/other/hunter2", "x")
    for name in ("hunter2", "/other/hunter2", "../../other/hunter2", "Bearer hunter2"):
        error = run("HttpEgress", url=listener.url, secretHeaders={"X-Key": name})
        assert error.cause == "Unable to read the secret for secretHeaders.X-Key"
        assert "hunter2" not in error.context
    assert listener.requests == []


def test_a_throttled_parameter_store_is_tried_later(stack, listener, monkeypatch):
    def throttled(**_):
        raise ClientError({"Error": {"Code": "ThrottlingException"}}, "GetParameter")

    monkeypatch.setattr(aws.client("ssm"), "get_parameter", throttled)
    with pytest.raises(TryLater):
        run("HttpEgress", url=listener.url, secretHeaders={"X-Key": "token"})

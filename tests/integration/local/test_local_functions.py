import json

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from infra.aws import new_client
from infra.local.lambdas import LocalFunction

ARN = "arn:aws:lambda:us-east-1:123456789012:function:plugin"


@pytest.fixture
def aws_lambda(stack):
    return new_client("lambda", Config(retries={"total_max_attempts": 1}))


@pytest.mark.parametrize("name", ["plugin", ARN, f"{ARN}:live"])
def test_a_function_answers_by_name_or_arn(stack, aws_lambda, name):
    stack.functions["plugin"] = LocalFunction(lambda event: event["n"] + 1, revision="7")

    assert json.load(aws_lambda.invoke(FunctionName=name, Payload=b'{"n": 1}')["Payload"]) == 2
    assert aws_lambda.get_function_configuration(FunctionName=name)["RevisionId"] == "7"


def test_what_a_function_raises_is_a_function_error(stack, aws_lambda):
    stack.functions["plugin"] = LocalFunction(lambda event: event["missing"])

    reply = aws_lambda.invoke(FunctionName="plugin")

    assert reply["FunctionError"] == "Unhandled"
    assert json.load(reply["Payload"])["errorType"] == "KeyError"


@pytest.mark.parametrize(
    ("name", "settings", "code"),
    [
        ("other", {}, "ResourceNotFoundException"),
        ("plugin", {"state": "Pending"}, "ResourceConflictException"),
        ("plugin", {"throttled": True}, "TooManyRequestsException"),
    ],
)
def test_a_function_that_cannot_run_gives_lambdas_error(stack, aws_lambda, name, settings, code):
    stack.functions["plugin"] = LocalFunction(lambda _: None, **settings)
    with pytest.raises(ClientError, match=code):
        aws_lambda.invoke(FunctionName=name)

"""The deployed state machine definition, run by moto's interpreter."""

import json
import re
import threading
from io import BytesIO
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws

from infra.local.template import ACCOUNT, PROJECT, REGION, Template
from tests.support.served import eventually

LOOP = Template("", {}).resources("AWS::Serverless::StateMachine")["TickLoop"]
ASL = "moto.stepfunctions.parser.asl.component.state"


def run_one_minute(on_tick):
    """Gives the execution's status, the length of each wait, and each invocation."""
    waits, ticks = [], []
    everyone_waits = threading.Barrier(12, timeout=20)  # passes only if all waits overlap

    def invoke(**request):
        ticks.append(request)
        on_tick(json.loads(request["Payload"])["second"])
        return {"StatusCode": 202, "Payload": BytesIO()}

    def wait(_function, env, wait_seconds):
        waits.append(wait_seconds)
        everyone_waits.wait()

    text = (PROJECT / LOOP["DefinitionUri"]).read_text()
    definition = re.sub(r"\$\{(\w+)}", lambda name: LOOP["DefinitionSubstitutions"][name[1]], text)
    with (
        mock_aws(config={"stepfunctions": {"execute_state_machine": True}}),
        patch(  # moto would drop InvocationType, which AWS supports
            f"{ASL}.exec.state_task.service.state_task_service_lambda._SUPPORTED_API_PARAM_BINDINGS",
            {"invoke": {"FunctionName", "Payload", "InvocationType"}},
        ),
        patch(f"{ASL}.wait.wait_function.wait_function.WaitFunction._wait_interval", wait),
        patch(
            f"{ASL}.exec.state_task.lambda_eval_utils.boto_client_for",
            lambda **_: SimpleNamespace(invoke=invoke),
        ),
    ):
        states = boto3.client("stepfunctions", REGION)
        machine = states.create_state_machine(
            name="loop", definition=definition, roleArn=f"arn:aws:iam::{ACCOUNT}:role/loop"
        )
        arn = states.start_execution(stateMachineArn=machine["stateMachineArn"])["executionArn"]

        def outcome():
            status = states.describe_execution(executionArn=arn)["status"]
            return status != "RUNNING" and status

        return eventually(outcome), sorted(waits), ticks


def throttle_the_third(second):
    if second == 10:
        error = {"Code": "TooManyRequestsException", "Message": "Rate Exceeded."}
        metadata = {"HTTPStatusCode": 429, "RequestId": "1"}
        raise ClientError({"Error": error, "ResponseMetadata": metadata}, "Invoke")


@pytest.mark.parametrize("on_tick", [lambda _: None, throttle_the_third], ids=["well", "one fails"])
def test_a_minute_has_twelve_ticks_that_do_not_wait_for_each_other(on_tick):
    status, waits, ticks = run_one_minute(on_tick)

    assert status == "SUCCEEDED"
    assert waits == list(range(0, 60, 5))
    assert sorted(json.loads(tick["Payload"])["second"] for tick in ticks) == waits
    assert {(tick["FunctionName"], tick["InvocationType"]) for tick in ticks} == {
        (LOOP["DefinitionSubstitutions"]["TickFunctionArn"], "Event")
    }


def test_the_next_minute_starts_where_this_one_ends():
    assert LOOP["Type"] == "EXPRESS"
    assert LOOP["Events"]["EachMinute"]["Properties"]["Schedule"] == "rate(1 minute)"

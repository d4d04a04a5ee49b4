"""MiniStack, a second emulator, which unlike moto enforces IAM."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from datetime import timedelta
from unittest.mock import patch

import httpx
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from botocore.signers import RequestSigner

from infra.aws import client, session
from infra.local.template import ACCOUNT, PROJECT
from infra.system import SystemClock
from tests.support.rights import statements_by_function
from tests.support.served import eventually
from tests.support.stack import Stack

_TRUST = {"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sts:AssumeRole"}
# AWS has no such actions: a batch needs the right to the single call. MiniStack asks for them.
_BATCHED = ("sqs:SendMessage", "sqs:DeleteMessage")


@contextmanager
def ministack(folder):
    """Runs it on loopback, with its files in `folder`. Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {
        "PATH": os.defpath,
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "AUTH": "true",
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/none",  # or it removes other MiniStacks' containers
        "AWS_EC2_METADATA_DISABLED": "true",
        "LOG_LEVEL": "WARNING",
    }
    process = subprocess.Popen([PROJECT / ".tools/ministack/bin/ministack"], env=environment)
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/_ministack/health", trust_env=False).is_success

    try:
        eventually(is_up, seconds=120)
        yield url
    finally:
        process.kill()
        process.wait()


def reset(url):
    httpx.post(f"{url}/_ministack/reset", trust_env=False, timeout=60).raise_for_status()


class SkippingClock(SystemClock):
    """Real time, since the emulator's queues keep that, but the engine's can be moved ahead."""

    _ahead = timedelta()

    def now(self):
        return super().now() + self._ahead

    def advance(self, seconds):
        self._ahead += timedelta(seconds=seconds)


class StackUnderRoles(Stack):
    """Each function, and the trigger that polls its queue, signs as its role in template.yaml."""

    def __init__(self, endpoint_url, revoked=None, **parameters):
        """`revoked` is a function and an action to leave out of its role."""
        super().__init__(SkippingClock(), endpoint_url, **parameters)
        self.denied = set()
        """Each function and operation that the emulator refused. A handler may hide that."""
        self.interceptors.append(self._note_denial)
        self._revoked = revoked
        self.signing_as = None

    def __enter__(self):
        super().__enter__()
        roles = statements_by_function(self.template)
        self._credentials = {name: self._assume(name, roles[name]) for name in roles}
        get_auth = RequestSigner.get_auth_instance

        def sign(signer, *args, **kwargs):
            kwargs["request_credentials"] = self._credentials.get(self.signing_as)
            return get_auth(signer, *args, **kwargs)

        self._undo.enter_context(patch.object(RequestSigner, "get_auth_instance", sign))
        for name, trigger in self.queues.items():
            trigger.poll = self._as_role(name)(trigger.poll)
        for trigger in self.streams.values():  # MiniStack grants no stream by its ARN
            trigger.poll = self._as_role(None)(trigger.poll)
        return self

    def invoke(self, function, event):
        with self._as_role(function):
            return super().invoke(function, event)

    def ask_history(self, event):
        """The table's library is given the role's keys too."""
        keys = patch.object(session(), "get_credentials", lambda: self._credentials["history"])
        with self._as_role("history"), keys:
            return super().ask_history(event)

    def run_until(self, holds):
        def step():
            self.run_for(5)
            return holds()

        return eventually(step, seconds=120)

    @contextmanager
    def _as_role(self, function):
        with patch.object(self, "signing_as", function):
            yield

    def _note_denial(self, call, proceed):
        try:
            # MiniStack grants no stream by its ARN, so only tests/support/rights.py judges this.
            with self._as_role(None if call.service == "dynamodbstreams" else self.signing_as):
                return proceed()
        except ClientError as error:
            if error.response["Error"]["Code"].startswith(("AccessDenied", "403")):
                self.denied.add((call.function, call.operation))
            raise

    def _assume(self, function, statements):
        def actions(granted):
            listed = [granted] if isinstance(granted, str) else granted
            kept = [action for action in listed if (function, action) != self._revoked]
            return kept + [f"{action}Batch" for action in kept if action in _BATCHED]

        def policy(statements):
            return json.dumps({"Version": "2012-10-17", "Statement": statements})

        granted = [s | {"Action": left} for s in statements if (left := actions(s["Action"]))]
        iam = client("iam")
        role = iam.create_role(RoleName=function, AssumeRolePolicyDocument=policy([_TRUST]))["Role"]
        iam.put_role_policy(RoleName=function, PolicyName="all", PolicyDocument=policy(granted))
        keys = client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName=function)[
            "Credentials"
        ]
        return Credentials(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])

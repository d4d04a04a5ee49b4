"""The local stack, driven by hand: one thread, a fake clock, and the deployed handlers."""

import math
from collections.abc import Callable
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

from botocore.client import BaseClient

from functions.wiring.core import Wiring, rewire, wiring
from infra.aws import client
from infra.local.runtime import InvocationFailed
from infra.local.stack import TICK_SECONDS, LocalStack
from tests.support.api import Api
from tests.support.clock import FakeClock

_MOST_ROUNDS = 20_000
_SHORTEST_WAIT_SECONDS = 0.05  # a shorter sleep is a back-off
_function = ContextVar("the function whose code is running", default=None)


@contextmanager
def _running(function):
    token = _function.set(function)
    try:
        yield
    finally:
        _function.reset(token)


def sequential(work, items):
    return [work(item) for item in items]


@dataclass
class Call:
    """One AWS call that a handler made."""

    function: str
    service: str
    operation: str
    params: dict
    reply: Any = None
    """None if the call raised."""


class Stack(LocalStack, Api):
    """Use it as `with Stack() as stack:`. Keywords are template parameters, such as `Shards=2`.

    Functions are named by their folders: api, action, dead_letter, bulk, inbox, index, history
    and tick.
    """

    def __init__(self, clock=None, endpoint_url=None, **parameters):
        super().__init__(clock or FakeClock(), endpoint_url, parameters)
        self.calls: list[Call] = []
        self.interceptors: list[Callable] = []
        """Each is called as `interceptor(call, proceed)` in place of a handler's AWS call."""
        self.failures: list[Exception] = []
        """Each invocation that raised, or that reported a failed message."""
        self.allow_failures = False
        self._unheard = []
        self.runs_while_waiting = ["index", "bulk"]
        """The functions that get their turn while the api or bulk function waits for them."""

    def __enter__(self):
        super().__enter__()
        if self.embedded:
            inbox = self.queues["inbox"]
            [test_event] = inbox.receive()  # S3 sends one when notifications are set up
            client("sqs").delete_message(
                QueueUrl=inbox.url, ReceiptHandle=test_event["receiptHandle"]
            )
        make_call = BaseClient._make_api_call

        def record(aws, operation, params):
            if _function.get() is None:
                return make_call(aws, operation, params)
            call = Call(_function.get(), aws.meta.service_model.service_name, operation, params)
            self.calls.append(call)

            def proceed():
                call.reply = make_call(aws, operation, call.params)
                return call.reply

            for interceptor in self.interceptors:
                proceed = partial(interceptor, call, proceed)
            with _running(None):  # what an interceptor or a plugin calls is its own
                return proceed()

        self._undo.enter_context(patch.object(BaseClient, "_make_api_call", record))
        self._undo.enter_context(
            patch.object(self.clock, "sleep", partial(self._sleep, self.clock.sleep))
        )
        self._undo.callback(rewire, Wiring())
        self.cold_start()
        return self

    def _sleep(self, sleep, seconds):
        sleep(seconds)
        waiting = _function.get()
        if seconds < _SHORTEST_WAIT_SECONDS or waiting not in ("api", "bulk"):
            return
        with _running(None):
            if "index" in self.runs_while_waiting:
                self.index()
            while waiting == "api" and "bulk" in self.runs_while_waiting and self.deliver("bulk"):
                pass

    def cold_start(self):
        """Forget whatever the functions keep between invocations."""
        rewire(Wiring(self.clock, parallel=sequential))

    def invoke(self, function, event):
        try:
            with _running(function):
                result = super().invoke(function, event)
        except InvocationFailed as failure:
            self._fail(failure)
            raise
        if self._unheard:
            raise AssertionError("The history function failed") from self._unheard.pop().__cause__
        if isinstance(result, dict) and (failed := result.get("batchItemFailures")):
            self._fail(InvocationFailed(f"The {function} function failed {failed}; see its log"))
        return result

    def ask_history(self, event):
        """Within its caller's invocation. The tick does not hear of a failure, so the test does."""
        try:
            with _running("history"):
                return self.handlers["history"](event)
        except InvocationFailed as failure:
            self.failures.append(failure)
            self._unheard += [] if self.allow_failures else [failure]
            raise

    def _fail(self, failure):
        self.failures.append(failure)
        if not self.allow_failures:
            raise AssertionError(str(failure)) from failure.__cause__

    def _allowing(self, allow_failures):
        return patch.object(self, "allow_failures", self.allow_failures or allow_failures)

    def _send(self, method, path, headers, body):
        lines = {"host": "127.0.0.1:8042"} | headers
        return self.gateway.request(method, path, lines.items(), body)

    # What is stored

    def deltafile(self, did):
        return wiring().deltafiles.get(did)

    def queued(self, queue="ActionsQueue"):
        """How many messages a queue of the template holds, the hidden and delayed ones too."""
        counts = [f"ApproximateNumberOfMessages{kind}" for kind in ("", "Delayed", "NotVisible")]
        reply = client("sqs").get_queue_attributes(
            QueueUrl=self.template.ref(queue), AttributeNames=counts
        )
        return sum(map(int, reply["Attributes"].values()))

    # The triggers

    def deliver(self, queue=None, *, allow_failures=False):
        """Deliver one batch to the function `queue`, or the first that has any. Gives its size."""
        with self._allowing(allow_failures):
            triggers = [self.queues[queue]] if queue else self.queues.values()
            return next((size for trigger in triggers if (size := trigger.poll())), 0)

    def index(self, *, allow_failures=False):
        """Drain the stream. Gives the number of records delivered."""
        with self._allowing(allow_failures):
            return sum(sum(iter(stream.poll, 0)) for stream in self.streams.values())

    def merge(self):
        """Move every change so far into the Parquet table, as happens when they have waited."""
        self.index()
        with patch("domain.search.upkeep.MERGE_ROWS", 1):
            self.invoke("history", {})

    def tick(self, *, allow_failures=False):
        with self._allowing(allow_failures), suppress(InvocationFailed):
            super().tick()

    def settle(self, *, allow_failures=False):
        """Deliver from every queue and the stream until all are quiet. The clock stands still."""
        with self._allowing(allow_failures):
            for _ in range(_MOST_ROUNDS):
                if not self.deliver() and not self.index():
                    return
        raise AssertionError(f"The stack is still busy after {_MOST_ROUNDS:,} batches")

    def run_for(self, seconds, *, allow_failures=False):
        """Let time pass, with a tick every five seconds."""
        with self._allowing(allow_failures):
            for _ in range(math.ceil(seconds / TICK_SECONDS)):
                self.clock.advance(TICK_SECONDS)
                self.tick()
                self.settle()

"""Senders and operators. They use only the API and the inbox, and remember what they were told."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count

from infra.aws import client
from tests.integration.proof import topology
from tests.support import flows

_TYPES = {
    "in": "REST_DATA_SOURCE",
    "out": "DATA_SINK",
    "copy": "DATA_SINK",
    "alarm": "ON_ERROR_DATA_SOURCE",
}
_TRIES = 3


@dataclass
class Pause:
    sink: str
    since: datetime
    until: datetime | None = None


@dataclass(frozen=True)
class Job:
    id: str
    operation: str
    asked: datetime
    text: str


class Users:
    def __init__(self, world):
        self._world = world
        self._numbers = count(1)
        self.samples = {}
        self.accepted = {}
        """The did that each name was given. None if it went to the inbox."""
        self.promises = defaultdict(list)
        """By did: what an operator was told had been done, and a test of that on the record."""
        self.replays = defaultdict(set)
        self.resumes = Counter()
        self.jobs = []
        self.pauses = []
        self._changing_flows = False

    # Senders

    def send(self, route, *, keyed=True):
        """With a key, a sender who gets no 200 sends again."""
        name = self._sample(route)
        headers = {
            "DataSource": "in",
            "Filename": name,
            "Content-Type": "text/plain",
            # With characters that SQS forbids.
            "Metadata": json.dumps({"route": route, "awkward": "\x00\ufffe"}),
        } | ({"Idempotency-Key": name} if keyed else {})
        for _ in range(_TRIES if keyed else 1):
            reply = self._world.request(
                "POST", "/api/v2/deltafile/ingress", headers=headers, body=self.samples[name].body
            )
            if reply.status == 200:
                self.accepted[name] = reply.text
                return
            assert reply.status >= 500, reply.text

    def drop(self, route):
        name = self._sample(route)
        client("s3").put_object(
            Bucket=self._world.template.ref("ContentBucket"),
            Key=f"inbox/in/{name}",
            Body=self.samples[name].body,
            Metadata={"route": route},
        )
        self.accepted[name] = None

    def leave(self, bucket):
        """A plain file, in a partner's bucket."""
        name = self._sample("plain")
        client("s3").put_object(Bucket=bucket, Key=name, Body=self.samples[name].body)
        self.accepted[name] = None

    def _sample(self, route):
        name = f"file-{next(self._numbers)}"
        self.samples |= topology.samples(name, route)
        return name

    # Operators of files

    def note(self, did, *, spilling=False):
        text = self._text() + (self._world.random.randbytes(40_000).hex() if spilling else "")
        if self._change("userNote", did, f', message: "{text}"'):
            self._promise(did, "note", lambda file: text in [m.message for m in file.messages])

    def annotate(self, did):
        key = self._text()
        pairs = f'[{{key: "{key}", value: "yes"}}, {{key: "seen", value: "yes"}}]'
        if self._mutate(
            f'addAnnotations(did: "{did}", annotations: {pairs}, allowOverwrites: true)'
        ):
            self._promise(did, "annotation", lambda file: key in file.annotations)

    def pin(self, did):
        if self._change("pin", did):
            self._promise(did, "pin", lambda file: file.pinned)

    def cancel(self, did):
        if self._change("cancel", did):
            self._promise(did, "cancel", lambda file: file.cancelled)

    def acknowledge(self, did):
        if self._change("acknowledge", did):
            self._promise(did, "acknowledgement", _acknowledged_or_resumed)

    def resume(self, did):
        self.resumes[did] += bool(self._change("resume", did))

    def replay(self, did):
        """Until there is an answer, as after an error nobody knows whether it was done."""
        for _ in range(_TRIES):
            if results := self._mutate(f'replay(dids: ["{did}"]) {{ did success }}'):
                if results[0]["success"]:
                    self.replays[did].add(results[0]["did"])
                return

    def terminate(self):
        self._mutate('terminateAllWithError(cause: "Terminated", maxCount: 2) { count }')

    def start_job(self, operation, more=""):
        text, asked = self._text(), self._world.clock.now()
        fields = f'operation: {operation}, filter: {{dataSources: ["in"]}}, reason: "{text}" {more}'
        for _ in range(_TRIES):
            if job := self._mutate(
                f'startBulkJob(input: {{{fields}, idempotencyKey: "{text}"}}) {{ id }}'
            ):
                self.jobs.append(Job(job["id"], operation, asked, text))
                return

    # Operators of flows

    def start_test(self, route):
        """Until there is an answer. Gives the run's id."""
        for _ in range(_TRIES):
            name = self._sample(route)
            case = f"""name: "t", timeout: "P1D", dataSources: ["in"], transformationFlows: ["tidy"]
              dataSinks: ["out"]
              inputs: {{
                flow: "in", ingressFileName: "{name}", data: "{self.samples[name].body.decode()}"
                metadata: {{key: "route", value: "{route}"}}
              }}
              expectedDeltaFiles: {{stage: COMPLETE}}
            """
            field = f"runIntegrationTest(testCase: {{{case}}}, deliver: true) {{ id }}"
            if started := self._mutate(field):
                return started["id"]
        raise AssertionError("The test never started")

    def test_status(self, id):
        reply = self._world.graphql_reply(f'{{ it: getTestResult(id: "{id}") {{ status }} }}')
        return reply["data"]["it"]["status"] if reply.get("data") else None

    def change_flows(self, change, *arguments):
        """One at a time, so that their order is known. A change may fail, or be half done."""
        if not self._changing_flows:
            self._changing_flows = True
            with suppress(AssertionError):
                change(*arguments)
            self._changing_flows = False

    def set_state(self, name, state):
        for pause in self.pauses:
            if pause.sink == name and not pause.until:
                pause.until = self._world.clock.now()
        flows.set_state(self._world, _TYPES.get(name, "TRANSFORM"), name, state)
        if state == "PAUSED":
            self.pauses.append(Pause(name, self._world.clock.now()))

    def remove_tidy(self):
        self.set_state("tidy", "STOPPED")
        self._mutate('removeTransformFlowPlan(name: "tidy")')

    def restore(self, snapshot):
        return self._mutate(f'resetFromSnapshotWithId(snapshotId: "{snapshot}") {{ success }}')

    def limit_rate(self):
        limit = "{unit: FILES, maxAmount: 1, durationSeconds: 4}"
        self._mutate(f'setDataSinkRateLimit(name: "out", rateLimit: {limit})')

    def expect_annotations(self, keys):
        expected = f"expectedAnnotations: {json.dumps(keys)}"
        self._mutate(f'setDataSinkExpectedAnnotations(flowName: "copy", {expected})')

    def _text(self):
        return f"text-{next(self._numbers)}"

    def _promise(self, did, what, kept):
        self.promises[did].append((what, kept))

    def _change(self, mutation, did, more=""):
        results = self._mutate(f'{mutation}(dids: ["{did}"]{more}) {{ success }}')
        return bool(results) and results[0]["success"]

    def _mutate(self, field):
        """None if it failed."""
        reply = self._world.graphql_reply(f"mutation {{ result: {field} }}")
        assert "data" in reply or "errors" not in reply, reply
        return (reply.get("data") or {}).get("result")


def _acknowledged_or_resumed(file):
    actions = [action for flow in file.flows for action in flow.actions]
    return any(flow.error_acknowledged for flow in file.flows) or any(
        action.state in ("RETRIED", "CANCELLED") for action in actions
    )

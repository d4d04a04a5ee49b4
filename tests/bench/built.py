"""Runs the built functions as Lambda does: each in a process of its own, under awslambdaric.

The emulator stays in this process, so a function's CPU time holds none of AWS's.
"""

import json
import os
import platform
import re
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from unittest.mock import patch

from infra.local.template import PROJECT
from tests.end_to_end.packaging.lambda_runtime import running
from tests.support.events import SAMPLES

BARE = "bare.handler"

_ARTIFACT = PROJECT / ".tools" / "artifact" / f"{platform.machine()}-manylinux_2_28"
_BESIDE = os.pathsep.join(map(str, [PROJECT / ".tools" / "runtime-client", Path(__file__).parent]))


@dataclass(frozen=True)
class Invocation:
    """A process's first invocation includes its start."""

    cpu_ms: float
    elapsed_ms: float
    log_bytes: int
    peak_mb: float
    """The most memory that the process has held so far."""


class Process:
    """One function's process. Call it with an event."""

    def __init__(self, handler):
        self.invocations: list[Invocation] = []
        self._handler = handler
        self._cpu = self._logged = 0

    def __enter__(self):
        assert _ARTIFACT.exists(), "Run this through `make bench`, which builds the functions"
        self._undo = ExitStack()
        self._log = self._undo.enter_context(TemporaryFile())
        self._started = time.perf_counter()
        with patch.dict(os.environ, POWERTOOLS_METRICS_DISABLED="false"):
            process, self._invoke = self._undo.enter_context(
                running(_ARTIFACT, _BESIDE, self._handler, stdout=self._log)
            )
        self._cpu_clock = ~process.pid << 3 | 2  # what clock_getcpuclockid gives on Linux
        self._status = Path(f"/proc/{process.pid}/status")
        return self

    def __exit__(self, *_):
        self._undo.close()

    def __call__(self, event):
        started = time.perf_counter() if self.invocations else self._started
        result = self._invoke(event)
        elapsed = time.perf_counter() - started
        cpu, logged = time.clock_gettime(self._cpu_clock), os.fstat(self._log.fileno()).st_size
        peak = int(re.search(r"VmHWM:\s*(\d+) kB", self._status.read_text())[1]) * 1024 / 1e6
        self.invocations.append(
            Invocation(1000 * (cpu - self._cpu), 1000 * elapsed, logged - self._logged, peak)
        )
        self._cpu, self._logged = cpu, logged
        return result


@contextmanager
def apart(stack, function):
    """Within the block, a newly started process takes this function's invocations."""
    with (
        Process(stack.handlers[function].properties["Handler"]) as process,
        patch.dict(stack.handlers, {function: process}),
    ):
        yield process


def ask_bare(process, did):
    _, event = SAMPLES["api-graphql"]
    reply = process(event | {"body": json.dumps({"query": f'{{ find(did: "{did}") }}'})})
    assert json.loads(reply["body"]) == {"data": {"find": did}}, reply

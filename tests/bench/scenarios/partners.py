"""A 1 GB file by SFTP in each direction, and folders at two sizes ten times apart."""

import hashlib
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from infra.system import SystemClock
from tests.bench.meter import metered
from tests.bench.scenarios.memory import _BUDGET_MB, _MIB, _Apart
from tests.support import flows
from tests.support.ssh_server import SshServer
from tests.support.stack import Stack

NEEDS_LINUX = True

_SMALL = 1_000
_GROWTH = 12


def run(report):
    _large_file(report)
    report.heading("Collecting a folder by SFTP: for each file, in the action function")
    _folder(report, _SMALL, "DELETE")
    # Keeping files grows fastest, since each run lists them all and reads what it remembers.
    small = _folder(report, _SMALL, "KEEP")
    if not report.quick:
        large = _folder(report, 10 * _SMALL, "KEEP")
        growth = {name: (large[name] / small[name], _GROWTH) for name in small}
        report.line("KEEP: ten times the files cost this many times", **growth)


def _large_file(report):
    mebibytes = 64 if report.quick else 1024
    report.heading(f"Moving {mebibytes:,} MiB by SFTP, with the server and moto on this machine")
    with TemporaryDirectory() as root, SshServer(root) as server, Stack(SystemClock()) as stack:
        server.put("in/big.bin", random.Random(1).randbytes(_MIB) * mebibytes)
        digest = _digest(Path(root, "in/big.bin"))
        _source(stack, server, "DELETE")
        egress = flows.action(
            "deltafiles.action.egress.SftpEgress", **server.login, directory="out"
        )
        flows.sink(stack, "out", "raw", egress)
        _task(stack)
        for work in ("take it in", "send it out"):
            apart, started = _Apart(), time.monotonic()
            with patch.dict(
                stack.handlers, action=lambda event, apart=apart: apart("action", event)
            ):
                assert stack.deliver("action")
            speed = mebibytes * _MIB / 1e6 / (time.monotonic() - started)
            report.line(f"action: {work}", peak_MB=(apart.peak, _BUDGET_MB), MB_a_second=speed)
        assert _digest(Path(root, "out/big.bin")) == digest


def _folder(report, size, afterwards):
    with TemporaryDirectory() as root, SshServer(root) as server, Stack() as stack:
        for number in range(size):
            server.put(f"in/{number}.txt")
        asked = []
        server.before = lambda operation, _: asked.append(operation)
        _source(stack, server, afterwards)
        _task(stack)
        started = time.process_time()
        with metered(stack) as usage:
            while stack.deliver("action"):
                stack.calls.clear()
                stack.clock.advance(5)
                stack.tick()
        seconds = time.process_time() - started
        assert asked.count("open") == size
        assert len(server.files()) == (size if afterwards == "KEEP" else 0)
    used = usage.by_function["action"]
    totals = {name: used[name] for name in ("calls", "read units", "write units")}
    totals |= {"SFTP requests": len(asked)}
    each = {name: total / size for name, total in totals.items()}
    report.line(f"{afterwards}: {size:,} files", **each, ms_with_moto=1000 * seconds / size)
    return totals


def _source(stack, server, afterwards):
    given = {"directory": "in", "fileRegex": ".*", "afterwards": afterwards}
    ingress = flows.action("ingress.SftpIngress", **server.login, **given)
    flows.timed(stack, "in", "raw", ingress, "0 0 0 1 1 *")


def _task(stack):
    assert stack.graphql('mutation { ran: taskTimedDataSource(name: "in") }')["ran"]


def _digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

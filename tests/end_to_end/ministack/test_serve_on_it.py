"""`deltafiles serve --endpoint-url`."""

import subprocess
import sys
from pathlib import Path

from tests.support import flows
from tests.support.served import Served, eventually

COUNT = "{ deltaFileStats { totalCount } }"


def test_flows_files_and_waiting_work_outlive_a_restart(emulator, listener):
    with Served("--endpoint-url", emulator) as served:
        flows.source(served, "in", "raw")
        flows.sink(served, "out", "raw", listener.url)
        done = served.ingest("in", b"before")
        served.deltafile_at_rest(done)
        flows.set_state(served, "DATA_SINK", "out", "PAUSED")
        served.ingest("in", b"waiting")
        eventually(lambda: served.graphql(COUNT)["deltaFileStats"]["totalCount"] == 2)

    with Served("--endpoint-url", emulator) as served:
        assert served.deltafile_at_rest(done)["stage"] == "COMPLETE"
        flows.set_state(served, "DATA_SINK", "out", "RUNNING")
        eventually(lambda: len(listener.delivered) == 2)
        smoke = [Path(sys.executable).with_name("deltafiles"), "--url", served.url, "smoke"]
        subprocess.run(smoke, check=True)

        assert listener.delivered == [b"before", b"waiting"]
        # The stream was read again from its start, and nothing was counted twice.
        eventually(lambda: served.graphql(COUNT)["deltaFileStats"]["totalCount"] == 2)

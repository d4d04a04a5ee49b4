"""The last release fills a MiniStack, and this code takes it over."""

import os
import subprocess

from functions.wiring.core import wiring
from infra.local.template import PROJECT
from tests.end_to_end.ministack.emulator import StackUnderRoles
from tests.integration.search import naive
from tests.integration.search.samples import dids_in, index_items, search
from tests.support import flows
from tests.support.listener import Listener
from tests.support.served import Served, eventually

RELEASE = "f4ad504"
FILTERS = [
    {},
    {"stage": "ERROR"},
    {"stage": "COMPLETE", "egressed": True},
    {"dataSources": ["good", "held"]},
    {"nameFilter": {"name": "REPORT-1", "caseSensitive": False}},
    {"annotations": [{"key": "tier", "value": "g*"}]},
    {"errorCause": "post", "errorAcknowledged": False},
    {"pausedFlow": {"type": "DATA_SINK", "name": "held-out"}},
    {"dataSinks": ["good-out"], "ingressBytesMin": 2},
]


def fill(released, listener, broken):
    for name, url in [("good", listener.url), ("bad", broken.url), ("held", listener.url)]:
        flows.source(released, name, name)
        tag = flows.action("annotate.Annotate", annotations={"tier": name})
        flows.transform(released, f"{name}-tag", name, f"{name}-done", tag)
        state = "PAUSED" if name == "held" else "RUNNING"
        flows.sink(released, f"{name}-out", f"{name}-done", url, state=state)
    dids = [
        released.ingest(source, b"x" * number, name=f"report-{number}.txt")
        for source in ("good", "bad", "held")
        for number in range(1, 5)
    ]
    counts = "{ deltaFileStats { totalCount warmQueuedCount } }"
    at_rest = {"deltaFileStats": {"totalCount": len(dids), "warmQueuedCount": 0}}
    eventually(lambda: released.graphql(counts) == at_rest, seconds=120)
    return dids


def test_every_search_is_right_after_an_upgrade_with_no_command(emulator, listener, tmp_path):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with Listener() as broken, Served("--endpoint-url", emulator, env=environment) as released:
        broken.status = 400
        dids = fill(released, listener, broken)
        first = search(released, limit=5)

    with StackUnderRoles(emulator) as stack:
        while stack.streams["index"].receive():  # on AWS the stream goes on from where it was
            pass
        assert any(item["pk"]["S"].startswith("0#") for item in index_items())
        assert [e["extensions"]["code"] for e in search(stack)["errors"]] == ["INCOMPLETE"]

        stack.run_until(lambda: "errors" not in search(stack))

        files = list(wiring().deltafiles.get_many(dids).values())
        naive.assert_index_equals_recount(stack, files)
        for filter in FILTERS:
            matching = [file for file in files if naive.matches(file, filter)]
            assert matching
            for field in ("created", "name"):
                order = {"field": field, "direction": "ASC"}
                found = search(stack, filter=filter, orderBy=order)
                assert dids_in(found) == naive.ordered(matching, **order)
        rest = search(stack, after=first["data"]["deltaFiles"]["nextCursor"])
        assert dids_in(first) + dids_in(rest) == naive.ordered(files, "modified", "DESC")
        assert not any(item["pk"]["S"].startswith("0#") for item in index_items())
    assert not stack.denied

"""CPU time of the built functions once they are warm."""

from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from statistics import median

from domain.services.retention import passes
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from infra.system import SystemClock
from tests.bench import built
from tests.bench.scenarios import passthrough
from tests.support import policies
from tests.support.listener import Listener
from tests.support.stack import Stack

NEEDS_LINUX = True

FILES = 50
_PAGES = 15
_PAGE = """{ deltaFiles(limit: 50) { deltaFiles {
  did name dataSource stage created modified ingressBytes totalBytes pinned filtered replayed
  flows { name type state }
} } }"""
_WORK = {
    "bare": "bare: one query, one item",
    "api": "api: an ingress of 1 KB",
    "action": "action: a transform and an egress",
    "index": "index: one change",
    "full batch": f"index: the changes of {passthrough.FULL_BATCH_FILES} files at once",
    "tick": "tick: an idle turn",
    "page": "api: a page of 50, each with three flows",
}


def run(report):
    report.heading("Warm CPU time in ms, with none of AWS's: medians")
    for name, work in _WORK.items():
        report.line(work, cpu=round(median(each.cpu_ms for each in measured()[name]), 1))


@cache
def measured():
    """Warm invocations: for each of `_WORK`, and in "deletion" those that delete `FILES`."""
    found = defaultdict(list)
    with Listener() as listener, Stack(SystemClock()) as stack, ExitStack() as processes:
        passthrough.set_up(stack, listener)
        bare = processes.enter_context(built.Process(built.BARE))
        apart = {
            name: processes.enter_context(built.apart(stack, name))
            for name in ("api", "action", "index", "tick", "bulk")
        }

        def pass_one():
            built.ask_bare(bare, passthrough.ingest(stack))
            with passthrough.one_change_to_a_batch(stack):
                stack.settle()
            stack.tick()

        pass_one()
        _delete_all(stack)
        for _ in range(FILES):
            pass_one()
            for name, process in (apart | {"bare": bare}).items():
                found[name].append(process.invocations[-1])
        assert len(listener.delivered) == FILES + 1
        for _ in range(1 + _PAGES):
            assert len(stack.graphql(_PAGE)["deltaFiles"]["deltaFiles"]) == 50
        found["page"] = apart["api"].invocations[-_PAGES:]
        before = len(apart["bulk"].invocations)
        _delete_all(stack)
        found["deletion"] = apart["bulk"].invocations[before:]
        passthrough.pass_a_full_batch(stack)
        found["full batch"] = apart["index"].invocations[-1:]
    return found


def _delete_all(stack):
    """As age-off would, but by a policy that needs no wait."""
    configuration = wiring().configuration
    policy = {"name": f"tidy-{configuration.current().revision}", "afterCreate": "PT0S"}
    assert policies.load_delete_policies(stack, policy | {"deleteMetadata": True})["success"]
    stack.clock.sleep(0.01)
    passes.start_all(bulk(wiring()), configuration.current())
    stack.settle()
    assert not policies.stored_objects(stack)
    policies.load_delete_policies(stack)

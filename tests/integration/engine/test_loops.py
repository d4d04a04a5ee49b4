"""A loop of flows makes a bounded number of files, and archives of archives still unpack."""

from collections import Counter

import pytest
from botocore.exceptions import ClientError

from domain import limits
from tests.integration.engine.test_split_and_join import mutate, zipped
from tests.integration.proof.recovery import scan
from tests.support.flows import action, sink, source, transform

DOUBLE = action("metadata.MetadataToContent"), action("split.Split")
CIRCULAR = "Circular flows detected"


@pytest.fixture(autouse=True)
def small_limits(stack, monkeypatch):
    """`make bench ARGS=wide_files` runs a loop against the real ones."""
    for name, limit in {"EARLY_LAPS": 2, "EARLY_FILES": 6, "LATE_FILES": 4}.items():
        monkeypatch.setattr(limits, f"LOOP_{name}", limit, raising=False)
    source(stack, "in", "again")


def run_out(stack):
    """Every DeltaFile, once nothing moves."""
    for _ in range(40):
        if not stack.deliver("action"):
            items = scan(stack, "DeltaFilesTable")
            return [stack.deltafile(item["did"]["S"]) for item in items if "writes" in item]
    raise AssertionError("The loop goes on")


def causes(files):
    return Counter(filter(None, (flow.error_cause for file in files for flow in file.flows)))


def test_a_split_that_feeds_itself_ends_in_an_error(stack):
    transform(stack, "double", "again", "again", *DOUBLE)
    stack.ingest("in")

    files = run_out(stack)

    assert (len(files), causes(files)) == (1 + 2 + 4 + 4, {CIRCULAR: 6})


def test_a_resume_or_a_replay_does_not_start_the_loop_afresh(stack):
    transform(stack, "double", "again", "again", *DOUBLE)
    stack.ingest("in")
    before = run_out(stack)
    first, *_, last = (file.did for file in before if file.stage == "ERROR")

    assert mutate(stack, "resume", first)["success"]
    assert mutate(stack, "replay", last)["success"]

    assert len(run_out(stack)) == len(before) + 1


def test_a_loop_through_a_fan_out_and_two_joins_ends_in_an_error(stack):
    for name in ("left", "right"):
        merge = action("merge.Merge", join={"maxAge": "PT20S", "maxNum": 1})
        transform(stack, name, "again", "again", merge)
    stack.ingest("in")

    files = run_out(stack)

    assert set(causes(files)) == {CIRCULAR}
    # A file that was counted at one join may still have its first lap at the other.
    assert len(files) <= 1 + 4 + 2 * (6 + 4)


def unpacking(stack, listener):
    rules = [{"topic": "again", "condition": "content[0].name.endsWith('zip')"}, {"topic": "done"}]
    publish = {"matchingPolicy": "FIRST_MATCHING", "rules": rules}
    unzip = action("compress.Decompress", format="zip")
    transform(stack, "unpack", "again", publish, unzip, action("split.Split"))
    sink(stack, "out", "done", listener.url)


def test_zips_of_zips_unpack_however_the_entries_are_spread(stack, listener):
    unpacking(stack, listener)
    loose = {f"loose-{n}": b"x" for n in range(7)}
    inner = {"few.zip": zipped(a=b"x"), "many.zip": zipped(**dict.fromkeys("bcdef", b"x"))}
    stack.ingest("in", zipped(**loose, **inner))

    assert not causes(run_out(stack))
    assert len(listener.delivered) == 13


def test_a_split_that_is_run_again_is_counted_once(stack, listener):
    unpacking(stack, listener)
    stack.ingest("in", zipped(**{"inner.zip": zipped(**dict.fromkeys("abcd", b"x"))}))

    def throttle_the_write_after_the_count(call, proceed):
        if "did" in call.params.get("Item", {}) and "receipt" in str(stack.calls[-4:]):
            stack.interceptors.clear()
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, call.operation)
        return proceed()

    stack.interceptors.append(throttle_the_write_after_the_count)
    stack.run_for(25, allow_failures=True)

    assert (len(stack.failures), len(listener.delivered)) == (1, 4)

from random import Random
from unittest.mock import patch

import pytest

from functions.wiring import search
from functions.wiring.core import wiring
from infra.aws import client
from tests.integration.search import samples
from tests.integration.search.naive import assert_index_equals_recount
from tests.integration.search.samples import at, deltafile, dids_in, found, index_items, store
from tests.support.stack import Stack

STATUS = """{ live { number shards }
  rebuild { state started switched filesVisited filesExpected generation { number shards } } }"""
REBUILD = f"mutation($shards: Int) {{ rebuildSearchIndex(shards: $shards) {STATUS} }}"


def status(stack):
    return stack.graphql(f"{{ searchIndex {STATUS} }}")["searchIndex"]


def advance():
    """The tick's other duties would move the sample files on."""
    if asked := wiring().configuration.current().index_rebuild:
        search.rebuilder(wiring()).advance(asked)


def test_a_rebuild_changes_the_shard_count_while_files_come_change_and_go(stack):
    random = Random(5)
    files = [samples.random_file(random) for _ in range(8)]
    store(stack, *files)
    asked = stack.graphql(REBUILD, shards=3)["rebuildSearchIndex"]
    assert (asked["rebuild"]["state"], asked["rebuild"]["started"]) == ("FILLING", None)
    with patch("infra.search.control.RECORDS_IN_A_PAGE", 3):
        for second in range(20, 30):
            advance()
            wiring().deltafiles.delete(files.pop(random.randrange(len(files))))
            changed = random.choice(files)
            changed.modified, changed.pinned = at(second), not changed.pinned
            files.append(samples.random_file(random))
            store(stack, changed, files[-1])
            assert_index_equals_recount(stack, files)
            if status(stack)["rebuild"]["state"] == "CLEANING":
                break
    now = status(stack)
    assert now["live"] == {"number": 1, "shards": 3}
    assert now["rebuild"]["filesExpected"] == 8
    assert now["rebuild"]["filesVisited"] >= 6


def test_the_tick_mends_a_damaged_index_and_then_drops_the_old_one(stack):
    files = [deltafile(time=stack.clock.now(), name=f"{n}") for n in range(4)]
    dids = sorted(store(stack, *files), reverse=True)
    cursor = samples.search(stack, limit=1)["data"]["deltaFiles"]["nextCursor"]
    for item in index_items():
        if dids[2] in item["sk"]["S"]:
            key = {name: item[name] for name in ("pk", "sk")}
            client("dynamodb").delete_item(TableName=wiring().settings.index_table, Key=key)
    assert dids[2] not in found(stack)

    stack.graphql(REBUILD)
    stack.run_for(15)
    assert dids_in(samples.search(stack, after=cursor)) == dids[1:]
    assert any(item["pk"]["S"].startswith("0#") for item in index_items())

    stack.clock.advance(300)
    stack.run_for(10)
    assert status(stack)["rebuild"]["state"] == "COMPLETE"
    assert not any(item["pk"]["S"].startswith("0#") for item in index_items())
    assert_index_equals_recount(stack, files)
    stack.calls.clear()
    stack.tick()
    assert wiring().settings.index_table not in str([call.params for call in stack.calls])


def test_a_rebuild_waits_for_the_index_and_outlives_lost_probes(stack):
    store(stack, deltafile())
    stack.graphql(REBUILD)
    advance()
    advance()
    records = stack.streams["index"].receive()
    advance()
    assert status(stack)["live"]["number"] == 0
    stack.streams["index"].deliver(records[:1])
    stack.clock.advance(600)
    advance()
    stack.index()
    advance()
    assert status(stack)["live"]["number"] == 1
    assert stack.graphql("{ totalCount }") == {"totalCount": 1}


def test_a_new_shards_parameter_hides_nothing_before_a_rebuild(monkeypatch):
    with Stack(Shards=4) as stack, monkeypatch.context() as changed:
        files = [deltafile() for _ in range(6)]
        store(stack, *files[:5])
        changed.setenv("SHARDS", "1")
        stack.cold_start()
        store(stack, files[5])
        assert status(stack)["live"]["shards"] == 4
        assert_index_equals_recount(stack, files)


@pytest.mark.parametrize("shards", [0, 65])
def test_a_shard_count_out_of_range_is_refused(stack, shards):
    assert "1 to 64 shards" in stack.graphql_error(REBUILD, shards=shards)


def test_only_an_admin_may_rebuild_and_only_one_at_a_time(stack):
    assert "Admin" in stack.graphql_error(REBUILD, permissions=["DeltaFileMetadataView"])
    stack.graphql(REBUILD)
    assert "already" in stack.graphql_error(REBUILD)

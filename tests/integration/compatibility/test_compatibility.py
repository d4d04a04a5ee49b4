"""What a release has stored stays readable, and what its clients ask stays valid."""

import json

import pytest
from graphql import build_schema, find_breaking_changes

from tests.fixtures import sdl, stored
from tests.integration.proof.recovery import records, recover
from tests.integration.proof.world import World
from tests.support.flows import set_state


def differences(then, now, place=""):
    """Fields may be added. None that was there may be gone, or read as something else."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "gone"), f"{place}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{place}/{index}")
    elif then != now:
        yield f"{place} was {then!r}, and is {now!r}"


def snapshots(name):
    paths = sorted(stored.FOLDER.glob(f"format-*/{name}.json"))
    assert paths
    return [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in paths]


@pytest.mark.parametrize("path", snapshots("*"))
def test_stored_items_read_as_they_did(path):
    snapshot = json.loads(path.read_text())
    assert any("spill" in item for item in snapshot["items"]["DeltaFilesTable"])

    with World() as world:
        stored.restore(world, snapshot)
        assert not list(differences(snapshot["read"], stored.read(world)))


@pytest.mark.parametrize("path", snapshots("under-way"))
def test_work_that_was_under_way_is_finished(path):
    with World() as world:
        stored.restore(world, json.loads(path.read_text()))
        set_state(world, "DATA_SINK", "out", "RUNNING")
        recover(world)

        assert {file.stage for file in records(world).values()} == {"COMPLETE"}
        assert len({delivery.key for delivery in world.deliveries}) == 6


def test_the_schema_breaks_no_client_of_the_last_release():
    released = build_schema(sdl.SNAPSHOT.read_text("utf-8"))

    assert not [change.description for change in find_breaking_changes(released, sdl.current())]

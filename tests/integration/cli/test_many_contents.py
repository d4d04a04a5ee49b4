"""A file with more contents than one reply can list."""

import pytest

from domain.engine.updates import update
from domain.model.content import Content
from functions.wiring.core import wiring

COUNT = 1200


@pytest.fixture
def did(stack, flowing):
    """The names are long, so that few contents outgrow a reply."""
    did = stack.ingest("in")
    stack.settle()

    def unpack(file):
        made = file.flows[1].actions[-1]
        segments = made.content[0].segments
        made.content = [
            Content(name=f"{n:04}" * 1000, media_type="text/plain", segments=segments)
            for n in range(COUNT)
        ]

    update(wiring(), stack.deltafile(did), unpack)
    return did


def test_show_counts_them_and_lists_them_all_as_json(cli, did):
    assert "1,200 contents (6" in cli("show", did).stdout

    listed = cli.json("show", did)["flows"][1]["actions"][0]["content"]
    assert [int(each["name"][:4]) for each in listed] == list(range(COUNT))


def test_content_lists_them_and_fetches_any_one(cli, did):
    assert len(cli.json("content", did, "--list")) == 1 + COUNT
    assert cli("content", did, "--index", COUNT - 1).stdout == "hello"
    assert "It has 1,200 contents there" in cli("content", did, status=1).output

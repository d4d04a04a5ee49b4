"""Work that stays within each single limit is still stopped by the limit of the whole."""

import sys

import pytest

from domain import budget
from domain.actions import apart, runner
from domain.actions.formats import csv_format, json_format
from tests.support.actions import Bench, MemoryContent

SLOW = "a" * 22 + "!"
"""Takes `RUNAWAY` some milliseconds, far below the limit of one match."""
RUNAWAY = "^(a|aa)+$"


@pytest.fixture
def bench():
    return Bench(MemoryContent(chunk=65536))


@pytest.fixture
def short_budget(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0.05)
    monkeypatch.setattr(budget, "SAVED_SECONDS", 0.05)


KEYS = {f"{SLOW}{number}": SLOW for number in range(300)}
MATCHES = [f"metadata['{key}'] matches '{RUNAWAY}'" for key in KEYS]
QUADRATIC = {"xpathToKeysMap": {"count(//a[count(//a) > 1])": "k"}, "mediaTypes": "*"}
NESTED = {"jsonPathToKeysMap": {"$" + "[0,0,0,0]" * 12 + ".x": "k"}, "mediaTypes": "*"}


@pytest.mark.parametrize(
    ("action", "data", "parameters"),
    [
        ("FilterLines", f"{SLOW}\n" * 300, {"includePatterns": RUNAWAY}),
        ("SelectContent", "", {"filePatterns": [RUNAWAY] * 300}),
        ("ModifyMediaType", "", {"mediaTypeMap": {f"{RUNAWAY}|{n}": "a/b" for n in range(300)}}),
        ("Annotate", "", {"metadataPatterns": RUNAWAY}),
        ("MetadataToContent", "", {"metadataPatterns": RUNAWAY}),
        ("ValidateMetadata", "", {"requiredMetadata": dict.fromkeys(KEYS, RUNAWAY)}),
        ("Filter", "", {"filterExpressions": MATCHES}),
        ("ExtractXml", f"<r>{'<a/>' * 10_000}</r>", QUADRATIC),
        ("ExtractJson", "[" * 13 + "]" * 13, NESTED),
    ],
    ids=lambda value: value[:17] if isinstance(value, str) else "",
)
@pytest.mark.usefixtures("short_budget")
def test_many_slow_searches_are_stopped_together(bench, action, data, parameters):
    error = bench.error(action, bench.content(data, SLOW, SLOW), metadata=KEYS, **parameters)
    assert "The action was stopped at its limit of processor time" in error.context


def test_what_an_action_reads_earns_it_time(bench, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0)
    data = b"an ordinary line\n" * 50_000
    assert bench.output("FilterLines", data, includePatterns="line$") == data


def test_an_action_that_would_outlast_its_function_ends_as_an_error(bench, monkeypatch):
    monkeypatch.setattr(budget, "CLOCK_SECONDS", -1)
    assert "did not finish within its limit" in bench.error("HashContent", "x").context


@pytest.mark.parametrize(
    ("action", "data", "parameters"),
    [
        ("ReplaceText", "a" * 99, {"searchValue": "a", "replacement": "b" * 999}),
        ("Convert", "h" * 999 + "\n1" * 999, {"inputFormat": "CSV", "outputFormat": "JSON"}),
    ],
    ids=["ReplaceText", "Convert"],
)
def test_output_cannot_grow_without_bound(bench, monkeypatch, action, data, parameters):
    monkeypatch.setattr(runner, "OUTPUT_BYTES", 1000)
    assert "the most that an action may write" in bench.error(action, data, **parameters).context


def test_decompress_is_held_to_its_own_cap_instead(bench, monkeypatch):
    packed = bench.run("Compress", bytes(100_000), format="gz").content
    monkeypatch.setattr(runner, "OUTPUT_BYTES", 1000)
    assert bench.output("Decompress", *packed) == bytes(100_000)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_search_that_fills_its_memory_is_an_error_and_the_next_one_works(bench, monkeypatch):
    monkeypatch.setattr(apart, "MEMORY_BYTES", 80 * 1024 * 1024)
    content = bench.content(f"[[{'0,' * 400_000}0]]", media_type="application/json")
    error = bench.error("ExtractJson", content, jsonPathToKeysMap={"$[?count(@.*) > 1][0]": "k"})
    assert "more memory than its limit" in error.context
    last = {"jsonPathToKeysMap": {"$[0][-1]": "k"}}
    assert bench.run("ExtractJson", content, **last).metadata == {"k": "0"}


def test_json_too_dense_to_hold_is_refused(bench, monkeypatch):
    monkeypatch.setattr(json_format, "CONTAINERS", 9)
    formats = {"inputFormat": "JSON", "outputFormat": "XML"}
    error = bench.error("Convert", f'{{"a":[{"[]," * 9}0]}}', **formats)
    assert "up to 9 arrays and objects" in error.context


def test_a_csv_row_of_too_many_cells_is_refused(bench, monkeypatch):
    monkeypatch.setattr(csv_format, "CELLS", 9)
    error = bench.error("Convert", "a,b\n" + "1," * 10, inputFormat="CSV", outputFormat="JSON")
    assert "more than 9 delimiters" in error.context


def test_a_pattern_finds_the_same_in_a_text_that_is_searched_apart(bench):
    long = b"\xfc" + b"." * apart.LARGE
    data = b"a1\n" + long + b"b2\n"
    edit = {"searchValue": r"([ab])(\d)", "replacement": "$2$1", "regex": True}
    assert bench.output("ReplaceText", data, **edit) == b"1a\n" + long + b"2b\n"
    assert bench.output("FilterLines", data, excludePatterns=["c", "b2"]) == b"a1\n"

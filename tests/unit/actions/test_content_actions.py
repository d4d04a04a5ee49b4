import base64
import gzip
import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.actions import DID, Bench

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture
def three(bench):
    return [
        bench.content("0", "a.csv", "text/csv; charset=utf-8", ["x"]),
        bench.content("1", "b.json", "application/ld+json", ["y"]),
        bench.content("2", None, "text/plain"),
    ]


@pytest.mark.parametrize(
    ("selection", "selected"),
    [
        ({}, "012"),
        ({"contentIndexes": [0, 2, 9]}, "02"),
        ({"contentIndexes": [0], "excludeContentIndexes": True}, "12"),
        ({"filePatterns": ["*.csv", r".*\.json"]}, "01"),
        ({"filePatterns": ["*.csv"], "excludeFilePatterns": True}, "12"),
        ({"mediaTypes": ["text/csv"]}, "0"),
        ({"mediaTypes": ["application/ld+json"]}, "1"),
        ({"mediaTypes": ["text/*"], "contentTags": ["x", "y"]}, "0"),
        ({"contentTags": ["x"], "excludeContentTags": True, "excludeMediaTypes": True}, "12"),
    ],
)
def test_every_given_list_must_agree(bench, three, selection, selected):
    def digits(contents):
        return "".join(bench.bytes(each).decode() for each in contents)

    assert digits(bench.run("SelectContent", *three, **selection).content) == selected
    kept = digits(bench.run("DeleteContent", *three, **selection).content)
    assert sorted(kept + selected) == ["0", "1", "2"]
    tagged = bench.run("TagContent", *three, tagsToAdd=["new", "x"], **selection).content
    assert digits(each for each in tagged if "new" in each.tags) == selected
    assert tagged[0].tags.count("x") == 1


def test_a_replacement_follows_its_retained_original_and_is_owned_by_this_file(bench, three):
    content = bench.run(
        "Base64Encode", *three, contentIndexes=[1], retainExistingContent=True
    ).content
    assert [each.name for each in content] == ["a.csv", "b.json", "b.json.b64", None]
    assert (content[2].segments[0].did, content[2].tags) == (DID, ["y"])


def test_hashes_are_numbered_among_the_selected(bench, three):
    assert bench.run("HashContent", "abc" * 9).metadata == {
        "hash": hashlib.sha256(b"abc" * 9).hexdigest()
    }
    assert bench.run("HashContent", *three, algorithm="MD5", contentIndexes=[2]).metadata == {
        "hash.0": hashlib.md5(b"2").hexdigest()
    }


@quick
@given(st.binary(), st.booleans())
def test_base64_comes_back_wrapped_and_unpadded(data, url_safe):
    bench = Bench()
    encoded = bench.output("Base64Encode", data, urlSafe=url_safe)
    assert encoded == (base64.urlsafe_b64encode if url_safe else base64.b64encode)(data)
    for text in (encoded, encoded[:5] + b"\r\n" + encoded[5:].rstrip(b"=")):
        content = bench.content(text, "a.b64")
        assert bench.files("Base64Decode", content, urlSafe=url_safe) == [("a", data)]


@pytest.mark.parametrize(
    ("text", "url_safe"), [("QUJDR", 0), ("QQ==QQ==", 0), ("QU*D", 1), ("-_-_QUJD", 0)]
)
def test_broken_base64_is_an_error(bench, text, url_safe):
    assert "not Base64" in bench.error("Base64Decode", text, urlSafe=url_safe).context


@quick
@given(st.text("abé"), st.text("abé", min_size=1, max_size=4), st.text("ab$"), st.booleans())
def test_literal_replacement_ignores_chunk_boundaries(text, old, new, first):
    stray = b"\xff" * (old + new).isascii()
    output = Bench().output(
        "ReplaceText", text.encode() + stray, searchValue=old, replacement=new, replaceFirst=first
    )
    assert output == text.replace(old, new, 1 if first else -1).encode() + stray


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("(?m)x$", "k=a.-|-|"), ("k=.*", "-|x|"), ("(?m)^x", "k=a.x|-|"), (r"\ba\b", "k=-.x|x|")],
)
def test_a_regex_replaces_the_same_whatever_ends_a_line(bench, end, pattern, expected):
    text = "k=a.x|x|".replace("|", end)
    output = bench.output("ReplaceText", text, searchValue=pattern, replacement="-", regex=True)
    assert output.decode() == expected.replace("|", end)


@pytest.mark.parametrize(
    ("action", "data", "parameters", "cause"),
    [
        ("FilterLines", b"caf\xe9\n", {"excludePatterns": ["é"]}, "not UTF-8"),
        ("FilterLines", b"a\rb\r", {"skipLines": 1}, "set lineDelimiter"),
        ("ReplaceText", b"caf\xe9", {"searchValue": "é", "replacement": "e"}, "not UTF-8"),
        ("ReplaceText", b"caf\xe9", {"searchValue": "a", "replacement": "ä"}, "not UTF-8"),
    ],
)
def test_text_that_would_be_misread_fails_with_its_cause(bench, action, data, parameters, cause):
    assert cause in bench.error(action, data, **parameters).context


def test_regex_replacement_has_groups_and_sees_past_a_bom(bench):
    output = bench.output(
        "ReplaceText", "\ufeffa=1\nb=2", searchValue=r"(?m)^(\w)=(\d)", replacement="$2$1", regex=1
    )
    assert output.decode() == "\ufeff1a\n2b"


@pytest.mark.parametrize(
    ("text", "parameters", "expected"),
    [
        ("1\n2\n3\n4\n5\n6\n", {"skipLines": 1, "headLines": 1, "tailLines": 2}, "2\n5\n6\n"),
        ("1\n2\n3", {"headLines": 2, "tailLines": 2}, "1\n2\n3"),
        ("1\n2\n3", {"tailLines": 9}, "1\n2\n3"),
        ("1\n2\n3", {"tailLines": 1}, "3"),
        ("1\n2\n3", {"headLines": 0}, ""),
        ("1\r\n2\r\n3", {"headLines": 2}, "1\r\n2"),
        ("ab\nb\nc\n", {"includePatterns": ["a", "b"], "includeMatchMode": "AND"}, "ab\n"),
        ("ab\nb\nc\n", {"includePatterns": ["b", "c"], "excludePatterns": ["^b"]}, "ab\nc\n"),
        ("\ufeff#x\r\n\r\nb\r\n", {"excludePatterns": ["^#x$"], "keepEmpty": False}, "b\r\n"),
        ("1\n2\n", {"skipLines": -1, "headLines": -1, "tailLines": -2}, "1\n2\n"),
        ("1\n2\n", {"headLines": -1, "tailLines": 1}, "2\n"),
        ("a\n\n", {}, "a\n\n"),
        ("abcdef||g||", {"lineDelimiter": "||", "preserveDelimiter": False}, "abcdef\ng\n"),
    ],
)
def test_filter_lines(bench, text, parameters, expected):
    assert bench.output("FilterLines", text, **parameters).decode() == expected


PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)


@pytest.mark.parametrize(
    ("data", "name", "parameters", "expected"),
    [
        (PNG, "a.txt", {}, "image/png"),
        (PNG, "a.txt", {"autodetectByNameOnly": True}, "text/plain"),
        (PNG, "a", {"autodetect": False}, "application/octet-stream"),
        (PNG, "a", {"mediaTypeMap": {"text/*": "no", "application/*": "b/c"}}, "b/c"),
        (PNG, "a", {"mediaTypeMap": {"*": "no"}, "indexMediaTypeMap": {"0": "d/e"}}, "d/e"),
        (b"BMW,Audi\n1,2", "CARS.CSV", {}, "text/csv"),
        (b"BMW,Citro\xebn\n1,2", "cars.csv", {}, "text/csv"),
        (b"BMW and Audi", None, {}, "text/plain"),
        (b"\xef\xbb\xbf<?xml version='1.0'?><a/>", None, {}, "application/xml"),
        (b"PK\x03\x04\0\0", None, {}, "application/zip"),
        (b"PK00PK\x03\x04\0\0", None, {}, "application/zip"),
        (b"BMW and Citro\xebn cars", None, {}, "text/plain"),
        ("BMW and Audi".encode("utf-16"), None, {}, "text/plain"),
        ("a,b".encode("utf-16"), "a.csv", {}, "text/csv"),
        (gzip.compress(b"x", mtime=0), "a.gz", {}, "application/gzip"),
        (b"", None, {}, "application/octet-stream"),
    ],
)
def test_media_type_by_index_then_type_then_detection(bench, data, name, parameters, expected):
    content = bench.content(data, name, "application/octet-stream")
    assert bench.run("ModifyMediaType", content, **parameters).content[0].media_type == expected


def test_a_missing_index_can_be_an_error(bench):
    types = {"0": "a/b", "3": "a/b", "2": "a/b"}
    error = bench.error("ModifyMediaType", "x", indexMediaTypeMap=types, errorOnMissingIndex=True)
    assert error.cause == "Indices out of bounds: [2, 3]"


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        ("application/data", "text/plain"),
        ("*/*", "text/plain"),
        ("image/png", "text/plain"),
        ("text/csv", "text/csv"),
        ("application/ld+json; charset=utf-8", "application/ld+json; charset=utf-8"),
    ],
)
def test_plain_text_is_recognised_unless_its_type_says_more(bench, present, expected):
    content = bench.content("Some words", "notes", present)
    assert bench.run("ModifyMediaType", content).content[0].media_type == expected


def test_merge_puts_its_separator_between_contents_and_stores_it_once(bench, three):
    assert bench.output("Merge", *three, separator="\r\n") == b"0\r\n1\r\n2"
    assert len(bench.store.objects) == 4
    assert bench.output("Merge", three[0], separator="\r\n") == b"0"
    assert bench.output("Merge", *three) == b"012"

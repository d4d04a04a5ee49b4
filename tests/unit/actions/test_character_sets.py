"""Every action that reads text, in every way that text is saved."""

import codecs
import json

import pytest

MARKED = ["utf-8", "utf-16-le", "utf-16-be"]
NAME = {"searchValue": r"name=\w+", "replacement": "name=X", "regex": True}


def read_by_each(bench, saved, word, charset):
    """What each reader makes of a word that `saved` turns into bytes."""
    to_json = {"outputFormat": "JSON", "inputCharset": charset}
    document = bench.content(saved(f'{{"name":"{word}"}}'), media_type="application/json")
    paths = {"jsonPathToKeysMap": {"$.name": "name"}, "inputCharset": charset}
    return [
        *json.loads(bench.output("Convert", saved(f"name\n{word}"), inputFormat="CSV", **to_json)),
        json.loads(bench.output("Convert", document, inputFormat="JSON", **to_json)),
        bench.run("ExtractJson", document, **paths).metadata,
        bench.run("ContentToMetadata", saved(word), key="name", inputCharset=charset).metadata,
    ]


@pytest.mark.parametrize("asked", [None, "windows-1252", "utf-16"])
@pytest.mark.parametrize("charset", MARKED)
def test_a_byte_order_mark_wins(bench, charset, asked):
    found = read_by_each(bench, lambda text: f"\ufeff{text}".encode(charset), "Müller", asked)
    assert found == [{"name": "Müller"}] * 4


@pytest.mark.parametrize(
    ("charset", "word"),
    [
        ("latin-1", "\x80é"),  # to the web this is windows-1252, where the first is €
        ("windows-1252", "€é"),
        ("iso-8859-9", "\x80ğ"),
        ("shift_jis", "\u301c"),
        ("cp437", "é"),
        ("cp037", "é"),
        ("utf_8_sig", "é"),
        ("utf-16-be", "é"),
        ("utf-32", "é"),
        ("utf-7", "é"),
    ],
)
def test_a_character_set_has_the_meaning_that_python_gives_it(bench, charset, word):
    assert (
        read_by_each(bench, lambda text: text.encode(charset), word, charset)
        == [{"name": word}] * 4
    )


def test_ascii_is_not_windows_1252(bench):
    formats = {"inputFormat": "CSV", "outputFormat": "JSON", "inputCharset": "ascii"}
    assert "not ASCII text" in bench.error("Convert", b"a\n\xe9", **formats).context


@pytest.mark.parametrize(
    ("mark", "charset", "asked"),
    [
        *(("\ufeff", each, "cp850") for each in MARKED),
        ("", "cp1252", "cp1252"),
        ("", "cp037", "cp037"),
    ],
)
def test_edited_text_is_saved_as_it_came(bench, mark, charset, asked):
    def saved(text):
        return (mark + text).encode(charset)

    data = saved("é\r\nname=Müller\r\n")
    assert bench.output("ReplaceText", data, **NAME, inputCharset=asked) == saved("é\r\nname=X\r\n")
    literal = {"searchValue": "ü", "replacement": "ö", "inputCharset": asked}
    assert bench.output("ReplaceText", data, **literal) == saved("é\r\nname=Möller\r\n")
    assert bench.output("FilterLines", data, excludePatterns="ü", inputCharset=asked) == saved(
        "é\r\n"
    )


def test_utf_16_keeps_its_mark_when_the_first_line_goes(bench):
    output = bench.output("FilterLines", "a\nb\n".encode("utf-16"), skipLines=1)
    assert output == codecs.BOM_UTF16 + "b\n".encode("utf-16")[2:]


@pytest.mark.parametrize("pattern", [r"name=\w+", r"M\b", r"\p{L}+$", "[[:alpha:]]", r"\xfc"])
def test_a_pattern_that_asks_what_a_letter_is_needs_the_character_set(bench, pattern):
    data = "name=Müller".encode("cp1252")
    for error in (
        bench.error("ReplaceText", data, **NAME | {"searchValue": pattern}),
        bench.error("FilterLines", data, includePatterns=pattern),
    ):
        assert "not UTF-8 text" in error.context
        assert "set inputCharset" in error.context


def test_an_edit_in_ascii_leaves_other_bytes_as_they_are(bench):
    data = "a=1;Müller\nb\n".encode("cp1252")
    edit = {"searchValue": r"=\d+", "replacement": "=", "regex": True}
    assert bench.output("ReplaceText", data, **edit) == b"a=;M\xfcller\nb\n"
    assert bench.output("FilterLines", data, includePatterns="^a.*r$") == b"a=1;M\xfcller\n"


def test_a_replacement_that_the_character_set_lacks_is_an_error(bench):
    error = bench.error("ReplaceText", "a", searchValue="a", replacement="Ж", inputCharset="cp1252")
    assert error.context == "U+0416 cannot be written as CP1252"


@pytest.mark.parametrize("charset", MARKED)
def test_a_byte_order_mark_is_no_part_of_base64(bench, charset):
    assert bench.output("Base64Decode", "\ufeffQUJD\r\n".encode(charset), urlSafe=True) == b"ABC"


@pytest.mark.parametrize("declared", ["utf-8", "windows-1252"])
@pytest.mark.parametrize("charset", MARKED)
def test_a_byte_order_mark_wins_over_what_xml_declares(bench, charset, declared):
    data = f'\ufeff<?xml version="1.0" encoding="{declared}"?><r>Müller</r>'.encode(charset)
    content = bench.content(data, media_type="text/xml")
    assert bench.run("ExtractXml", content, xpathToKeysMap={"r": "k"}).metadata == {"k": "Müller"}
    as_json = bench.output("Convert", content, inputFormat="XML", outputFormat="JSON")
    assert json.loads(as_json) == "Müller"

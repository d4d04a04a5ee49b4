import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.actions.formats import csv_format, json_format, xml_format
from tests.support.actions import Bench, MemoryContent

ROWS = [{"id": "007", "name": "Zoë, Jr"}, {"id": "2", "name": 'two\r\n"lines"'}]
CLEAN = 'id,name\n007,"Zoë, Jr"\n2,"two\r\n""lines"""\n'


def convert(bench, data, source, target, **parameters):
    formats = {"inputFormat": source, "outputFormat": target}
    return bench.output("Convert", data, **formats, **parameters).decode()


def refusal(bench, data, source, target="JSON", **parameters):
    error = bench.error("Convert", data, inputFormat=source, outputFormat=target, **parameters)
    assert error.cause == "Error transforming content at index 0"
    return error.context


@pytest.mark.parametrize(
    ("data", "parameters"),
    [
        (CLEAN, {}),
        ('\ufeffid,name\r\n007,"Zoë, Jr"\r\n,\r\n\r\n2,"two\r\n""lines"""', {}),
        ('id;name\r007;Zoë, Jr\r2;"two\r\n""lines"""\r;\r', {}),
        ('\n"id"\t"name"\n007\tZoë, Jr\n2\t"two\r\n""lines"""\n', {}),
        ('sep=:\nid:name\n007:Zoë, Jr\n2:"two\r\n""lines"""\n', {}),
        ('id, name\n007, "Zoë, Jr"\n2, "two\r\n""lines"""\n', {}),
        ('id,name,,\n007,"Zoë, Jr",,\n\ufeffid,name,,\n2,"two\r\n""lines"""\n', {}),
        ("Report; March\n\n" + CLEAN, {"csvSkipLines": 1}),
        (CLEAN.encode("cp1252"), {"inputCharset": "windows-1252"}),
        (CLEAN.encode("utf-16"), {"inputCharset": "UTF-16"}),
    ],
)
def test_csv_gives_the_same_rows_however_it_was_saved(bench, data, parameters):
    assert json.loads(convert(bench, data, "CSV", "JSON", **parameters)) == ROWS


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ("a,b\n", []),
        ("a\n1\n\n2", [{"a": "1"}, {"a": "2"}]),
        ("yes\nno\nyes", [{"yes": "no"}, {"yes": "yes"}]),
        ("a,b\n 1, 2", [{"a": " 1", "b": " 2"}]),
        (
            "a;price, EUR\nx;1\ny;2,5",
            [{"a": "x", "price, EUR": "1"}, {"a": "y", "price, EUR": "2,5"}],
        ),
        (",a\n0,x", [{"": "0", "a": "x"}]),
    ],
)
def test_unusual_csv_is_read_as_it_stands(bench, data, rows):
    assert json.loads(convert(bench, data, "CSV", "JSON")) == rows


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "needs a header row"),
        ("a,b\n1,2\n1,2,3", "Line 3 has 3 cell(s), but the header on line 1 names 2"),
        ('a,b\n"x\ny",2\nTotal', "Line 4 has 1 cell(s)"),
        ('a,b\n1,2\n3,"open\n5,6', "quotes in the row on line 3"),
        ("a,a\n1,2", "names the column 'a' 2 times"),
        ("a,,c\n1,2,3", "Column 2 of the header"),
        ("Report\na;b\n1;2", "csvSkipLines"),
        ("Report,,\na,b,c\n1,2,3", "csvSkipLines"),
        ("a;b,c\n1;2,5", "both commas and semicolons; set csvDelimiter"),
        (b"a,b\ncaf\xe9,2", "set inputCharset"),
        ("a,b\n1,2".encode("utf-16-le"), "UTF-16"),
    ],
)
def test_csv_that_could_be_misread_fails_with_its_cause(bench, data, cause):
    assert cause in refusal(bench, data, "CSV")


@pytest.mark.parametrize(
    ("source", "data", "target", "expected"),
    [
        ("CSV", "a,1 b\n<,\n", "XML", "<xml><listEntry><a>&lt;</a><_1_b></_1_b></listEntry></xml>"),
        ("CSV", "a;b\r\n1,5;2\r\n", "CSV", 'a,b\n"1,5",2\n'),
        ("JSON", '[{"a":1.10},{"b":[1,null],"a":true}]', "CSV", 'a,b\n1.10,\ntrue,"[1,null]"\n'),
        (
            "JSON",
            '\ufeff{"items":[{"a":12345678901234567890}]}',
            "CSV",
            "a\n12345678901234567890\n",
        ),
        ("JSON", '{"a":"x\\ry","b":null}', "CSV", 'a,b\n"x\ry",\n'),
        ("JSON", '{"a":1}\r\n{"a":2}\r\n', "JSON", '[{"a":1},{"a":2}]'),
        ("JSON", '{"a":[1,2],"b":{"c":null}}', "XML", "<xml><a>1</a><a>2</a><b><c/></b></xml>"),
        ("XML", '<r x="1"><a>1</a><!-- c --><a>2</a></r>', "JSON", '{"x":"1","a":["1","2"]}'),
        ("XML", '<r xmlns="u"><a n="1">t</a><b/></r>', "JSON", '{"a":{"n":"1","":"t"},"b":""}'),
        ("XML", "<r><e><a>1</a></e><e><a>2</a><b>3</b></e></r>", "CSV", "a,b\n1,\n2,3\n"),
        ("XML", '<r v="1"><e><a>1</a></e></r>', "CSV", "a\n1\n"),
        ("XML", "<r><a>1</a></r>", "CSV", "a\n1\n"),
        ("XML", "<r/>", "CSV", ""),
        (
            "XML",
            "<r><p>x<a/> <a/>y<b>1</b>z</p></r>",
            "JSON",
            '{"p":{"a":["",""],"b":"1","":"x yz"}}',
        ),
        ("XML", "<r>x<a>1</a>y<a>2</a>z</r>", "JSON", '{"a":["1","2"],"":"xyz"}'),
        ("XML", '<r a="0"><a>1</a><a>2</a></r>', "JSON", '{"a":["0","1","2"]}'),
        ("XML", "<r><a>1</a><b/><a>2</a></r>", "JSON", '{"a":["1","2"],"b":""}'),
        ("XML", "<r><all><e a='1'/><e a='2'/></all></r>", "CSV", "a\n1\n2\n"),
        ("XML", "\n<?xml version='1.0'?><r>t</r>", "JSON", '"t"'),
        (
            "XML",
            '<!DOCTYPE r [<!ENTITY e "x">]><r><a>&e;</a><a>&e;</a></r>',
            "CSV",
            "value\nx\nx\n",
        ),
    ],
)
def test_formats_map_to_each_other(bench, source, data, target, expected):
    assert convert(bench, data, source, target) == expected


@pytest.mark.parametrize("middle", ["JSON", "XML"])
def test_csv_survives_a_round_trip(bench, middle):
    assert convert(bench, convert(bench, CLEAN, "CSV", middle), middle, "CSV") == CLEAN


def test_the_name_and_the_media_type_follow_the_format(bench):
    content = bench.content("a\n1", "v1.2/report.CSV")
    (output,) = bench.run("Convert", content, inputFormat="CSV", outputFormat="JSON").content
    assert (output.name, output.media_type) == ("v1.2/report.json", "application/json")


def test_text_stays_text_in_a_spreadsheet_unless_told_otherwise(bench):
    data = json.dumps([{"a": value} for value in ("=1+1", "-A1", "-5", -5, "+44 20 7946")])
    assert convert(bench, data, "JSON", "CSV") == "a\n'=1+1\n'-A1\n-5\n-5\n+44 20 7946\n"
    assert bench.messages[0].message.startswith("2 cell(s)")
    raw = convert(bench, data, "JSON", "CSV", csvEscapeFormulas=False, csvWriteHeader=False)
    assert raw.startswith("=1+1\n-A1\n")


@pytest.mark.parametrize(
    ("source", "data", "target", "cause"),
    [
        ("JSON", "", "CSV", "line 1, where it ends"),
        ("JSON", '{"é":1,}', "CSV", "line 1, before '}': Expecting property name"),
        ("JSON", "[1,\n" + "2,\n" * 9 + "3 4]", "CSV", "line 11, before '4"),
        ("JSON", "[NaN]", "CSV", "NaN is not a JSON value"),
        ("JSON", '["\\ud83d"]', "CSV", "U+D83D cannot be written"),
        ("JSON", "[" * 202 + "]" * 202, "CSV", "deeper than 200"),
        ("XML", "", "JSON", "malformed"),
        ("XML", '<!DOCTYPE r [<!ENTITY e "<a/>">]><r>&e;&e;</r>', "JSON", "holds elements"),
        ("XML", "<r><a/><a/>", "JSON", "malformed"),
        ("XML", "<r><a>&nope;</a><a/></r>", "JSON", "nope"),
        ("XML", '<!DOCTYPE r [<!ENTITY e SYSTEM "absent.txt">]><r>&e;</r>', "JSON", "Entity 'e'"),
        ("JSON", '[{"a":1},', "CSV", "malformed"),
        ("JSON", "[1] [2]", "CSV", "More JSON follows"),
        ("JSON", '{"a":1,"a":2}', "CSV", "key 'a' twice"),
        ("JSON", "[" * 5000, "CSV", "deeper than 200"),
        ("JSON", '{"a":"\\u0001"}', "XML", "cannot be written as XML"),
        ("JSON", '{"a b":1,"a_b":2}', "XML", "would both be <a_b>"),
        ("XML", "<a><b></a>", "JSON", "line 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_document_fails_with_its_cause(bench, source, data, target, cause):
    assert cause in refusal(bench, data, source, target)


def test_records_stream_past_the_limit_that_one_record_cannot_pass(bench, monkeypatch):
    monkeypatch.setattr(csv_format, "DOCUMENT_BYTES", 200)
    monkeypatch.setattr(json_format, "DOCUMENT_BYTES", 200)
    monkeypatch.setattr(xml_format, "TREE_BYTES", 200)
    many = json.dumps([{"a": "1"}] * 100, separators=(",", ":"))
    assert convert(bench, convert(bench, many, "JSON", "CSV"), "CSV", "JSON") == many
    as_xml = convert(bench, many, "JSON", "XML")
    assert convert(bench, as_xml, "XML", "JSON") == f'{{"listEntry":{many}}}'
    assert "up to 200 bytes" in refusal(bench, f"<r>{'<a/><b/>' * 50}</r>", "XML")
    assert "up to 200 characters" in refusal(bench, json.dumps({"a": "x" * 300}), "JSON")
    assert "longer than 200" in refusal(bench, "a\n" + "x" * 300, "CSV")
    assert "up to 200 bytes" in refusal(bench, f"<a>{'x' * 300}</a>", "XML")


def test_xml_is_limited_by_the_records_that_are_held_together(bench, monkeypatch):
    monkeypatch.setattr(xml_format, "TREE_RECORDS", 3)
    rows = "<a n='1'/>" * 4
    assert convert(bench, f"<r>{rows}</r>", "XML", "CSV") == "n\n1\n1\n1\n1\n"
    for held in (f"<r><all>{rows}</all></r>", f"<r>{rows}<end/></r>"):
        assert "up to 3 elements" in refusal(bench, held, "XML")


def test_xml_is_not_kept_as_a_tree_while_it_is_read():
    stream = xml_format._Stream([b"<r><all>", *[b"<a><b/></a>"] * 100, b"</all></r>"], holding=True)
    assert max(len(list(stream.root.iter())) for _ in stream.elements()) < 10


@pytest.mark.parametrize("charset", ["utf-8", "utf-16", "windows-1252", "shift_jis"])
def test_xml_is_read_in_the_character_set_that_it_declares(bench, charset):
    data = f'<?xml version="1.0" encoding="{charset}"?>\r\n<r>§</r>'.encode(charset)
    assert convert(bench, data, "XML", "JSON") == '"§"'


def test_xml_that_is_not_the_utf_16_that_it_declares_fails_with_that_cause():
    data = '<?xml version="1.0" encoding="utf-16"?><r/>'
    assert "declares utf-16" in refusal(Bench(MemoryContent(chunk=99)), data, "XML")


@pytest.mark.parametrize(
    "number", ["0.0000001", "1e5", "1.0E-7", "-0", "-0.0", "1e400", "9" * 5000], ids=lambda n: n[:9]
)
def test_a_number_is_written_as_it_came(bench, number):
    data = f'[{{"a":{number},"b":[{number}]}}]'
    assert convert(bench, data, "json", "json") == data
    assert convert(bench, data, "JSON", "CSV") == f"a,b\n{number},[{number}]\n"
    assert f"<a>{number}</a>" in convert(bench, data, "JSON", "XML")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(VALUES, st.integers(1, 30), st.sampled_from([None, 1]))
def test_json_reads_the_same_wherever_its_pieces_end(value, size, indent):
    text = json.dumps(value, indent=indent)
    read = json_format.read(text[at : at + size] for at in range(0, len(text), size))
    assert (list(read) if isinstance(value, list) else read) == value


XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
PAGE = '{"count":2,"items":[{"a":1},{"a":2}]}'


@pytest.mark.parametrize(
    ("source", "data", "keys", "expected"),
    [
        ("JSON", PAGE, "items", "a\n1\n2\n"),
        ("JSON", PAGE, [], 'count,items\n2,"[{""a"":1},{""a"":2}]"\n'),
        ("JSON", f'{{"data":{PAGE}}}\n' * 2, ["data", "items"], "a\n1\n2\n1\n2\n"),
        ("JSON", '{"count":0,"items":[]}', "items", ""),
        ("JSON", '{"user":{"a":1}}', None, 'user\n"{""a"":1}"\n'),
        ("JSON", '{"user":{"a":1}}\n' * 2, None, "user\n" + '"{""a"":1}"\n' * 2),
        ("JSON", '{"data":{"items":[{"a":1}]}}', None, "a\n1\n"),
        ("XML", "<r><n>2</n><e a='1'/><e a='2'/></r>", "e", "a\n1\n2\n"),
        ("XML", "<r><n>1</n><e a='1'/></r>", "e", "a\n1\n"),
        ("XML", f'<r {XSI}><e><a xsi:nil="true"/><b>1</b></e></r>', None, "a,b\n,1\n"),
        ("XML", f'<r {XSI}><e><a xsi:nil="false">1</a></e></r>', None, "a\n1\n"),
        (
            "XML",
            f'<r {XSI}><e a="1" b="2"/><e xsi:nil="1" xsi:type="e"/></r>',
            None,
            "a,b\n1,2\n,\n",
        ),
    ],
)
def test_the_rows_of_a_table_are_found(bench, source, data, keys, expected):
    assert convert(bench, data, source, "CSV", csvRowsAt=keys) == expected


@pytest.mark.parametrize(
    ("source", "data", "keys", "cause"),
    [
        ("JSON", PAGE, None, 'Set csvRowsAt to ["items"]'),
        ("JSON", f'{{"data":{PAGE}}}', None, 'Set csvRowsAt to ["data", "items"]'),
        ("XML", "<r><n>2</n><e a='1'/><e a='2'/></r>", None, 'Set csvRowsAt to ["e"]'),
        ("JSON", PAGE, "item", "In its place: count, items"),
    ],
)
def test_rows_that_are_not_plain_to_see_must_be_chosen(bench, source, data, keys, cause):
    assert cause in refusal(bench, data, source, "CSV", csvRowsAt=keys)


def test_nil_is_null(bench):
    assert convert(bench, f'<r {XSI}><a xsi:nil="true"/></r>', "XML", "JSON") == '{"a":null}'


def test_quoting_can_be_turned_off_each_way(bench):
    data = 'a\tb\n"Big" Joe\t5" pipe\n'
    assert "set csvReadQuotes to false" in refusal(bench, data, "CSV")
    plain = {"csvReadQuotes": False, "csvWriteQuotes": False}
    assert convert(bench, data, "CSV", "CSV", **plain) == 'a,b\n"Big" Joe,5" pipe\n'
    assert "csvWriteQuotes" in refusal(bench, "a\tb\n1,5\t2", "CSV", "CSV", **plain)

import pytest

from domain import budget
from domain.model.results import Transformed

JSON = '{"n":1.10,"no":null,"o":{"é":true},"tags":["a","b","a"],"p":[{"k":"x1","v":1},{"k":"y"}]}'
XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<r xmlns="urn:r"><a id="1">é<b>!</b></a><a id="2"><![CDATA[<x>]]></a><p:c xmlns:p="u">3</p:c></r>"""


def from_json(bench, path, data=JSON, **parameters):
    content = bench.content(data, media_type="application/json")
    return bench.run("ExtractJson", content, jsonPathToKeysMap={path: "k"}, **parameters)


def from_xml(bench, path, data=None):
    content = bench.content(data or XML.encode("latin-1"), media_type="text/xml")
    return bench.run("ExtractXml", content, xpathToKeysMap={path: "k"})


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("$.n", "1.10"),
        ("o", '{"é":true}'),
        ("$.tags", "a,b,a"),
        ("$..k", "x1,y"),
        ("$.p[?(@.v == 1)].k", "x1"),
        ("$.p[?(@.k =~ /X\\d/i)].v", "1"),
        ("$.p[?match(@.k, 'y') || search(@.k, '1')].k", "x1,y"),
        ("$.no", None),
        ("$.absent", None),
    ],
)
def test_json_paths(bench, charset, path, value):
    assert from_json(bench, path, JSON.encode(charset)).metadata.get("k") == value


@pytest.mark.parametrize(
    ("keep", "value"), [("ALL", "a|b|a"), ("FIRST", "a"), ("LAST", "a"), ("DISTINCT", "a|b")]
)
def test_several_values_can_be_narrowed_and_become_annotations(bench, keep, value):
    result = from_json(
        bench,
        "$.tags[*]",
        handleMultipleKeys=keep,
        allKeysDelimiter="|",
        extractTarget="ANNOTATIONS",
    )
    assert result == Transformed(content=[], annotations={"k": value})


def test_only_selected_content_is_read_and_it_is_dropped_unless_retained(bench):
    first, last = (bench.content(n, media_type="application/json") for n in ("[1]", "[2]"))
    other, paths = bench.content("not json"), {"jsonPathToKeysMap": {"$[0]": "k"}}
    result = bench.run("ExtractJson", first, other, last, handleMultipleKeys="LAST", **paths)
    assert result == Transformed(content=[other], metadata={"k": "2"})
    result = bench.run("ExtractJson", first, other, retainExistingContent=True, **paths)
    assert result.content == [first, other]


def test_json_errors_have_their_causes(bench):
    assert from_json(bench, "$.x", errorOnKeyNotFound=True).cause == "Key not found: $.x"
    assert from_json(bench, "$.x", "{oops").cause == "Unable to read JSON content"


@pytest.mark.parametrize(
    "test", ["@ =~ /(a|aa)+$/", "match(@, '(a|aa)+$')", "search(@, '(a|aa)+$')"]
)
def test_a_regex_in_a_json_path_cannot_hang(bench, monkeypatch, test):
    monkeypatch.setattr(budget, "SECONDS", 0.05)
    assert "stopped" in from_json(bench, f"$[?({test})]", f'["{"a" * 80}!"]').context


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("/r/a", "é!,<x>"),
        ("r/a[2]/text()", "<x>"),
        ("r/p:c | r/a/@id", "1,2,3"),
        ("count(r/a)", "2"),
        ("//a/@id", "1,2"),
        ("/r/p:c", "3"),
        ("count(//a)", "2"),
        ("//p:c > 2", "true"),
        ("//absent", None),
        ("absent | other", None),
    ],
)
def test_xpaths(bench, path, value):
    assert from_xml(bench, path).metadata.get("k") == value


def test_xml_errors_have_their_causes(bench):
    assert from_xml(bench, "/a", "<a>").cause == "Unable to read XML content"
    assert from_xml(bench, "nope()").cause == "Unable to evaluate XPATH expression"


def test_xml_too_dense_to_hold_is_refused(bench):
    result = from_xml(bench, "/a", "<a>" + '<b c="d"/>' * 200_000 + "</a>")
    assert "400,000 elements and attributes" in result.context


def test_an_external_entity_is_never_read(bench, tmp_path):
    (private := tmp_path / "private").write_text("hunter2")
    document = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{private.as_uri()}">]><a>&e;</a>'
    result = from_xml(bench, "/a", document)
    assert result.cause == "Unable to read XML content"
    assert "hunter2" not in result.context


def test_internal_entities_expand_but_not_without_bound(bench):
    assert from_xml(bench, "/a", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>').metadata == {"k": "x"}
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    result = from_xml(bench, "/a", f'<!DOCTYPE a [<!ENTITY e0 "x">{nested}]><a>&e9;</a>')
    assert result.cause == "Unable to read XML content"


NUMBERS = """[{"id": 1234567890123456768, "n": "other", "x": 0.1},
{"id": 1234567890123456789, "n": "this", "x": 0.10000000000000000001,
"o": {"v": [1.10, 1e5, -0]}}]"""


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("$[?@.id==1234567890123456789].n", "this"),
        ("$[?@.id>1234567890123456770].n", "this"),
        ("$[?@.id in [1, 1234567890123456789]].n", "this"),
        ("$[?@.id==1234567890123456789.0].n", "this"),
        ("$[?@.x==0.10000000000000000001].n", "this"),
        ("$[?@.x==0.10].n", "other"),
        ("$[?@.x==1e-1].n", "other"),
        ("$[1].o", '{"v":[1.10,1e5,-0]}'),
        ("$[1].o.v", "1.10,1e5,-0"),
    ],
)
def test_numbers_keep_their_digits(bench, path, value):
    assert from_json(bench, path, NUMBERS).metadata == {"k": value}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("//o[@id=1234567890123456789]/@n", "this"),
        ("//o[@id != 1234567890123456789]/@n", "other"),
        ("//o[k = 2234567890123456789]/@n", "this"),
        ("//o[@id='1234567890123456768']/@n", "other"),
        ("//o[@id > 1000000000000000000]/@n", "other,this"),
    ],
)
def test_a_long_number_in_an_xpath_finds_only_itself(bench, path, value):
    document = """<r><o id="1234567890123456768" n="other"><k>2234567890123456790</k></o>
    <o id="1234567890123456789" n="this"><k> 2234567890123456789 </k></o></r>"""
    assert from_xml(bench, path, document).metadata == {"k": value}

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.errors import Refused
from domain.expressions import conditions, evaluation, templates
from domain.model.content import Content, Segment
from domain.model.results import ActionInput
from tests.support.actions import DID, invocation

METADATA = {"tier": "gold", "count": "12", "flag": "true", "it's": "{{ did }}", "path": "a b/ç#"}
CONTENT = [
    Content(name="a.csv", media_type="text/csv", segments=[Segment(uuid="u", did="d", size=5000)]),
    Content(name="b.json", media_type="application/json", tags=["late"]),
]
NOW = datetime(2026, 3, 2, 9, 5, tzinfo=UTC)


def render(value, inputs=None):
    inputs = inputs or [ActionInput(content=CONTENT, metadata=METADATA)]
    return templates.render(invocation({"p": value}, inputs), NOW)["p"]


@pytest.mark.parametrize(
    "text",
    [
        "metadata['tier'] != 'silver' || !metadata.containsKey('region')",
        "!content.?[getSize() > 4096].isEmpty()",
        "content.?[name matches '.*\\.json' and size == 0].size() == 1",
        "hasMediaType('text/csv') && !hasMediaType('text/*')",
        'metadata["tier"].toUpperCase() == "GOLD"',
        "metadata[tier] eq 'gold' AND NOT (1 gt 2)",
        "metadata['absent'] == null",
        "metadata['absent']?.length() == null",
        "(metadata['absent'] ?: 'x') == 'x' and ('' ?: 'y') == 'y'",
        "metadata['it''s'] != null",
        "metadata['flag']",
        "metadata['count'] != 12 and metadata['count'].toNumber() > 9",
        "content[0].size >= 5000 ? content[1].getName().endsWith('.json') : false",
        "content.![mediaType].contains('text/csv')",
        "content.^[size >= 0].name == 'a.csv' and content.$[size >= 0].name == 'b.json'",
        "content.?[tags.contains('late') and #root.metadata['tier'] == 'gold'].size() == 1",
        "metadata.?[key.startsWith('t')].size() == 1",
        "{'gold', 'silver'}.contains(metadata['tier']) and 3 between {1, 5}",
        "1 + 2 * 3 == 7 and -7 / 2 == -3 and -7 % 2 == -1 and 7.0 / 2 == 3.5 and 1 == 1.0",
        "'a' + 1 + true + null == 'a1truenull' and 'a' < 'b' and null < 0 and true != 1",
        "'a.b.c'.split('\\.')[2] == 'c' and 'abc'.substring(1).replaceAll('(b)', '$1$1') == 'bbc'",
        "true or metadata['absent'].isEmpty()",
        " or ".join(["false"] * 500 + ["true"]),
    ],
    ids=lambda text: text[:50],
)
def test_a_true_condition_is_accepted_and_holds_and_its_opposite_does_not(text):
    conditions.check(text)
    assert conditions.holds(text, METADATA, CONTENT)
    assert not conditions.holds(f"!({text})", METADATA, CONTENT)


@pytest.mark.parametrize("text", [None, "", "  "])
def test_no_condition_holds(text):
    assert conditions.holds(text, {}, [])


@pytest.mark.parametrize(
    "text",
    [
        "metadata['absent'].startsWith('x')",
        "metadata['absent']",
        "metadata['tier']",
        "metadata['count'] > 5",
        "content[2].size == 0",
        "content[-1].size == 0",
        "1 / 0 == 1",
        "9223372036854775807 * 2 > 0",
        "'a' matches ('(' + '')",
    ],
)
def test_what_fails_only_at_run_time_is_accepted_and_is_false_either_way(text):
    conditions.check(text)
    assert not conditions.holds(text, METADATA, CONTENT)
    assert not conditions.holds(f"!({text})", METADATA, CONTENT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metadata['a'] = 'b'", "Unexpected '=' at position 15; compare with =="),
        ("metadata['a] == 1", "position 10; the quote is never closed"),
        ("metadata[\u2018a\u2019]", "use straight quotes"),
        ("1 +", "ends too early"),
        ("metdata['a']", "Unknown name 'metdata' at position 1"),
        ("did == 'x'", "Unknown name 'did'"),
        ("metadata.tier", "write ['tier']"),
        ("content.?[sise > 1]", "Unknown name 'sise' at position 11"),
        ("metadata['a'].startswith('x')", "Unknown method 'startswith' at position 15"),
        ("metadata.containsKey()", "takes 1 argument(s), not 0"),
        ("metadata['a'] matches '('", "Invalid regular expression"),
        ("T(java.lang.Math).random()", "Type references are not allowed"),
        ("new String('a')", "Constructors are not allowed"),
        ("content[0].segments", "Unknown name 'segments'"),
        ("('a' + 'b').__class__", "Unknown name '__class__'"),
        ("!" * 200 + "true", "nests at most 100"),
        ("1" + " " * 10_000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_condition_that_can_never_work_is_refused_with_its_cause(text, message):
    with pytest.raises(Refused) as refusal:
        conditions.check(text)
    assert message in str(refusal.value)


WORDS = """metadata content #root #this ['tier'] [0] .?[ .![ ] ( ) { } , 'a' 0 2.5 null true ! - + *
/ % == < ?: ? : and matches between .size() .name ?.length() .substring( .get( .split( .toString()
.contains( .charAt( .replace( .equalsIgnoreCase( 1e999"""


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join))
def test_any_text_is_true_or_false(text):
    assert conditions.holds(text, METADATA, CONTENT) in (True, False)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ did }}/{{deltaFileName}}", f"{DID}/original.txt"),
        ("{{ actionContext.dataSource }}-{{ actionContext.getFlowName() }}", "source-flow"),
        ("{{ deltaFileMessages[0].contentList[1].name }}", "b.json"),
        ("{{ content[0].size }}", "5000"),
        ("{{ content.size() > 1 }}", "true"),
        ("[{{ metadata['absent'] }}]", "[]"),
        ("{{ now() }} {{ now().toLocalDate() }}", "2026-03-02T09:05:00.000Z 2026-03-02"),
        ("{{ metadata['path'].urlEncode() }}", "a%20b%2F%C3%A7%23"),
        ("{{ content.![name] }}", ["a.csv", "b.json"]),
        ("{{ metadata.?[key == 'tier'] }}", {"tier": "gold"}),
        ("names: {{ content.![name] }}", "names: [a.csv, b.json]"),
        ("{{ '{{' }} {{ '}}' }} {{ {1,2}}}", "{{ }} [1, 2]"),
        ("{{ metadata['it''s'] }}", "{{ did }}"),
        ({"{{ 'k' }}": [1, {"deep": "{{ 1 + 1 }}"}]}, {"k": [1, {"deep": "2"}]}),
    ],
)
def test_a_template_is_resolved(template, expected):
    templates.check({"p": template})
    assert render(template) == expected


def test_a_join_template_sees_the_parents_together_and_apart():
    inputs = [ActionInput(metadata={"k": "first"}), ActionInput(metadata={"k": "last"})]
    text = "{{ metadata['k'] }} {{ deltaFileMessages[0].metadata['k'] }}"
    assert render(text, inputs) == "last first"


@pytest.mark.parametrize(
    ("template", "cause"),
    [("x{{ did", "no closing"), ("{{ }}", "ends too early"), (["{{ nope }}"], "Unknown name")],
)
def test_a_bad_template_is_refused_by_its_parameter(template, cause):
    with pytest.raises(Refused, match=f"parameter url: .*{cause}"):
        templates.check({"url": template})


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ metadata['absent'].trim() }}", "is null"),
        ("{{ content[0] }}", "cannot be written as text"),
        ("{{ did" + ".replace('', did)" * 6 + " }}", "at most 2,097,152"),
        ("{{ did" + ".replaceAll('', did)" * 6 + " }}", "at most 2,097,152"),
        ("{{ " + "{1,2,3,4,5,6,7,8,9}.![" * 12 + "1" + "]" * 12 + " }}", "more time or memory"),
    ],
    ids=lambda text: text[:30],
)
def test_a_template_that_fails_or_runs_away_is_refused(template, cause, monkeypatch):
    monkeypatch.setattr(evaluation, "SECONDS", 0.2 if "memory" in cause else 5)
    with pytest.raises(Refused, match=cause):
        render(template)


def test_flows_without_expressions_do_not_pay_for_a_parser():
    program = """
import sys
from domain.expressions import conditions, templates
from domain.actions import catalog
conditions.holds(None, {}, [])
templates.check({"a": ["b"]})
print(*{"lark", "regex", "pydantic"} & set(sys.modules), end="|")
catalog.find("org.deltafi.core.action.delay.Delay")
print(*[name for name in sys.modules if "builtin." in name or name in ("lxml", "lark", "regex")])
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "|domain.actions.builtin.delay\n"

import json

import pytest

from domain.configuration.plan_files import read_plan_files
from domain.errors import Refused

PLAN = {
    "type": "TRANSFORM",
    "description": "",
    "name": "slow",
    "subscribe": [{"topic": "a"}],
    "transformActions": [
        {"name": "Wait", "type": "Delay", "parameters": {"ms": "${delay}", "url": "http://h/*,]"}}
    ],
    "publish": {"rules": [{"topic": "b"}]},
}
YAML = """\
name: slow  # a comment
type: TRANSFORM
subscribe:
  - topic: a
transformActions:
  - name: Wait
    type: Delay
    parameters:
      ms: ${delay}
      url: http://h/*,]
publish:
  rules: [{topic: b}]
"""
JSON = json.dumps(PLAN, indent="\t")


def read(name, text):
    return read_plan_files([(name, text if isinstance(text, bytes) else text.encode())]).as_input()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", YAML),
        ("a.yml", "\ufeff" + YAML.replace("\n", "\r\n")),
        ("a.yaml", YAML.encode("utf-16")),
        ("a.yaml", f"---\n# nothing\n---\n{YAML}---\n{YAML}...\n"),
        ("a.yaml", YAML.replace("- topic: a", "- <<: {topic: a}\n    condition:")),
        ("a.yaml", YAML.replace("TRANSFORM", "transform")),
        ("a.json", JSON),
        ("a.json", JSON.encode("utf-16")),
        ("A.JSON", "\ufeff" + JSON.replace("\n", "\r\n")),
        ("a.json", JSON.replace('"${delay}"', "${delay}")),
        ("a.json", f"// \"it's\n[{JSON}, /* last, */\n]"),
        ("a.jsonl", f"{json.dumps(PLAN)}\n{json.dumps(PLAN)}\n"),
        ("a.json", json.dumps({"transformPlans": [PLAN], "timedDataSources": []})),
        ("a.json", json.dumps(PLAN | {"sourcePlugin": {"groupId": "g"}, "tags": None})),
    ],
)
def test_a_plan_reads_the_same_however_it_was_saved(name, text):
    assert read(name, text) == {"plans": {"transformPlans": [PLAN]}, "variables": []}


@pytest.mark.parametrize(
    ("written", "as_text", "as_parameter"),
    [
        ("1.10", "1.10", "1.10"),
        ("1.5", "1.5", 1.5),
        ("-7", "-7", -7),
        ("True", "True", True),
        ("no", "no", "no"),
        ("010", "010", "010"),
        ("12:30", "12:30", "12:30"),
        ("2026-01-31", "2026-01-31", "2026-01-31"),
        ("'5'", "5", "5"),
    ],
)
def test_a_yaml_value_takes_the_type_of_its_field(written, as_text, as_parameter):
    found = read("a.yaml", f"{YAML.replace('${delay}', written)}---\nname: v\nvalue: {written}")

    [action] = found["plans"]["transformPlans"][0]["transformActions"]
    assert json.dumps(action["parameters"]["ms"]) == json.dumps(as_parameter)
    assert found["variables"][0]["value"] == as_text


def test_a_whole_number_or_a_choice_may_be_written_loosely():
    text = YAML.replace("Delay", "Merge\n    join: {maxNum: 10.0, minNum: '2'}")

    [plan] = read("a.yaml", f"{text}  matchingPolicy: first_matching")["plans"]["transformPlans"]

    assert plan["transformActions"][0]["join"] == {"maxNum": 10, "minNum": 2}
    assert plan["publish"]["matchingPolicy"] == "FIRST_MATCHING"


def test_a_variable_may_have_a_number_or_boolean_for_its_default():
    text = '[{"name": "n", "dataType": "NUMBER", "defaultValue": 0}, {"name": "b", "value": true}]'

    number, boolean = read("variables.json", text)["variables"]

    assert (number["defaultValue"], boolean["value"]) == ("0", "true")


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("a.yaml", YAML.replace("- topic: a", "- topc: a"), "slow: subscribe[0].topc: no such"),
        ("a.yaml", YAML.replace("    type: Delay\n", ""), "transformActions[0].type: is missing"),
        ("a.yaml", YAML.replace("- topic: a", "topic: a"), "subscribe: should be a list"),
        ("a.yaml", YAML + "  matchingPolicy: ALL", "publish.matchingPolicy: should be one of"),
        ("a.yaml", YAML.replace("Delay", "D\n    join:\n      maxNum: ${n}"), "works only in"),
        ("a.yaml", YAML.replace("TRANSFORM", "EGRESS"), "slow: type: 'EGRESS' is not one of"),
        ("a.yaml", YAML.replace("topic: a", "topic: a\n    condition: a =="), "subscribe topic a"),
        ("a.yaml", YAML + YAML, "line 13, column 1: name is given twice"),
        ("a.yaml", f"{YAML}---\n{YAML}tags: [x]", "a.yaml already defines it differently"),
        ("a.yaml", YAML.replace("  - topic", "\t- topic"), "line 4, column 1: YAML takes spaces"),
        ("a.yaml", YAML.replace("${delay}", "{{ did }}"), 'put "{{ templates }}" in quotes'),
        ("a.yaml", YAML.replace("${delay}", "[${delay}]"), 'put "${variable}" in quotes'),
        ("a.yaml", YAML.replace("${delay}", "!flag"), "starts with ! in quotes"),
        ("a.yaml", YAML.replace("slow", "café").encode("cp1252"), "save it as UTF-8"),
        ("a.yaml", "{name: n, dataType: NUMBER, value: many}", "variable n is a NUMBER"),
        ("a.yaml", "just words", "'just words' stands where a plan or variable should"),
        ("a.yaml", YAML.replace("name: slow", "name:\u00a0slow"), "no-break space"),
        ("a.json", f"```json\n{JSON}\n```", "remove the ``` lines"),
        ("a.yaml", BOMB, "more than 1,000,000 values"),
        ("a.yaml", "&loop [*loop]", "more than 1,000,000 values"),
        ("a.json", JSON.replace("${delay}", r"\ud83d"), "half of a character"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '{\n/* a\nb */ "name" 1}', "line 3, column 13: Expecting ':'"),
        ("a.json", '{"name": "a", "name": "b"}', "name: is given 2 times"),
        ("a.json", '{"transformPlans": [], "dataSinkPlan": []}', "Did you mean dataSinkPlans?"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_by_file_and_field(name, text, fault):
    with pytest.raises(Refused) as refusal:
        read(name, text)

    [line] = refusal.value.details["faults"]
    assert line.startswith(f"{name}: ")
    assert fault in line


def test_every_file_is_checked_before_any_is_refused():
    with pytest.raises(Refused) as refusal:
        read_plan_files([("a.json", b"{"), ("b.yaml", YAML.encode()), ("c.yaml", b"name: x")])

    assert [line[:6] for line in refusal.value.details["faults"]] == ["a.json", "c.yaml"]

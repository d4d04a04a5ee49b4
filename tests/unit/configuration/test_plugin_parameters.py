"""The rules for a plugin's parameters and results, without the stack."""

from types import SimpleNamespace

import msgspec
import pytest
from pydantic import BaseModel

from domain.configuration import plugin_parameters
from domain.errors import Refused
from domain.model.content import Content, Segment
from domain.model.results import ActionInput, Invocation
from domain.services.plugins import replies


class Inner(BaseModel):
    label: str


class Model(BaseModel):
    count: int
    text: str | None = None
    on: bool = False
    names: list[str] = []
    limits: dict[str, float] = {}
    inner: Inner | None = None


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ({"count": "5"}, {"count": 5}),
        ({"text": 5, "on": "True"}, {"text": "5", "on": True}),
        ({"text": False}, {"text": "false"}),
        ({"names": 7}, {"names": ["7"]}),
        ({"limits": {"a": "0.5"}}, {"limits": {"a": 0.5}}),
        ({"inner": {"label": 1}}, {"inner": {"label": "1"}}),
        ({"count": "{{ content.size() }}"}, {"count": "{{ content.size() }}"}),
    ],
)
def test_parameters_take_the_types_that_the_schema_wants(given, passed):
    fitted = plugin_parameters.fit({"count": 1} | given, Model.model_json_schema())
    assert repr(fitted) == repr(({"count": 1} | passed, []))


@pytest.mark.parametrize(
    ("given", "errors"),
    [
        ({}, ["The parameters must contain ['count'] properties"]),
        (
            {"count": "many", "on": 3},
            ["Parameter count must be integer", "Parameter on must be boolean"],
        ),
    ],
)
def test_bad_parameters_are_named(given, errors):
    assert plugin_parameters.fit(given, Model.model_json_schema())[1] == errors


@pytest.mark.parametrize(
    "schema",
    [
        {"required": True},
        {"required": None},
        {"type": [{}]},
        {"type": "object", "properties": [1]},
        {"anyOf": 5},
        {"$ref": "#"},
        {"properties": {"a": {"pattern": "("}}},
    ],
)
def test_a_schema_that_makes_no_sense_leaves_the_checking_to_the_action(schema):
    assert plugin_parameters.fit({"a": "1"}, schema) == ({"a": "1"}, [])


def test_a_schema_cannot_make_the_engine_fetch_a_url(listener):
    schema = {"properties": {"a": {"$ref": f"{listener.url}/schema.json"}}}
    assert plugin_parameters.fit({"a": 1}, schema) == ({"a": 1}, [])
    assert listener.requests == []


@pytest.mark.parametrize(
    ("offset", "size", "allowed"),
    [(10, 20, True), (15, 10, True), (40, 5, True), (9, 2, False), (25, 6, False), (10, 35, False)],
)
def test_a_result_may_use_only_the_borrowed_bytes_that_it_was_given(offset, size, allowed):
    def content(*spans):
        segments = [Segment(uuid="u", did="parent", offset=at, size=n) for at, n in spans]
        return [Content(media_type="text/plain", segments=segments)]

    names = dict.fromkeys(Invocation.__struct_fields__, "child")
    inputs = [ActionInput(content=content((40, 5), (20, 10), (10, 10)))]
    output = {"did": "child", "content": content((offset, size))}
    result = msgspec.to_builtins({"did": "child", "type": "TRANSFORM", "transform": [output]})
    event = msgspec.convert(result, replies.ActionEvent)
    invocation = Invocation(**names | {"inputs": inputs})
    store = SimpleNamespace(sizes=lambda did, uuids: {})
    if allowed:
        assert replies.report_of(event, invocation, store).result.content == output["content"]
    else:
        with pytest.raises(Refused, match="was not given"):
            replies.report_of(event, invocation, store)

from datetime import UTC, datetime

import pytest

from domain.errors import Refused
from domain.expressions import templates
from domain.model.results import ActionInput
from tests.support.actions import invocation


def render(template, value, parameter="url"):
    given = invocation(
        {parameter: template.replace("<v", "{{ metadata['v']").replace(">", " }}")},
        [ActionInput(metadata={"v": value})],
    )
    return templates.render(given, datetime.now(UTC))[parameter]


@pytest.mark.parametrize(
    ("template", "value", "url"),
    [
        ("http://h/in/<v>/x", "a?b#c", "http://h/in/a%3Fb%23c/x"),
        ("http://h/in/<v>", "%2e%2e%2fx", "http://h/in/%252e%252e%252fx"),
        ("http://h/in/<v>", "..;/a\\b", "http://h/in/..%3B/a%5Cb"),
        ("http://h/in/<v>", "./2026/a..b é.txt", "http://h/in/./2026/a..b%20%C3%A9.txt"),
        ("http://h/in/<v.urlEncode()>", "../a b", "http://h/in/..%2Fa%20b"),
        ("http://h/in?n=<v>&k=1", "../a&admin=1+#", "http://h/in?n=../a%26admin%3D1%2B%23&k=1"),
        ("http://h/in?<v>=1", "a=2&b", "http://h/in?a%3D2%26b=1"),
        ("http://h/in?<v>", "a=1&b=%20", "http://h/in?a=1&b=%20"),
        ("http://h/in<v == 'y' ? '?dry=1' : ''>", "y", "http://h/in?dry=1"),
        ("http://<v>.example.com/in", "other/?", "http://other%2F%3F.example.com/in"),
        ("http://<v>/in", "h:8080", "http://h:8080/in"),
        ("<v>", "http://h/a%20b?c=d", "http://h/a%20b?c=d"),
        ("http://h/a/../<v>", "b", "http://h/a/../b"),
    ],
)
def test_what_a_template_yields_stays_a_value_in_a_url(template, value, url):
    assert render(template, value) == url


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("http://h/in/<v>", "../../x"),
        ("http://h/in/<v>", "a\\..\\..\\x"),
        ("http://h/in/<v>/x", "."),
        ("http://h/in/<v.urlEncode()>/x", ".."),
        ("http://h/in/.<v>", "./x"),
        ("{{ 'http://h/in/' + metadata['v'] }}", "%2E./x"),
    ],
)
def test_a_template_cannot_leave_the_path(template, value):
    with pytest.raises(Refused, match=r"parameter url: .* would leave that path"):
        render(template, value)


def test_other_parameters_are_plain_text():
    assert render("http://h/<v>", "../a b", "message") == "http://h/../a b"

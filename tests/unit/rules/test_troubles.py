from datetime import timedelta

import pytest

from domain.model.events import Severity
from domain.rules.troubles import MOST_TROUBLES, Trouble, compare
from tests.support.rules import NOW

DOWN = Trouble(severity=Severity.ERROR, summary="down", over="up")


@pytest.mark.parametrize(
    ("minutes", "told"),
    [
        ("xxxx", "d..."),
        ("xx..", "d.u."),
        ("x.x.", "dudu"),
        # After two comebacks it is not over until it has stayed away for ten minutes.
        ("x.x.x.x.x...........", "dudud..............u"),
        ("x.x............x.", "dudu...........du"),
    ],
)
def test_a_trouble_is_told_when_it_begins_and_when_it_is_over(minutes, told):
    known, heard = {}, ""
    for minute, state in enumerate(minutes):
        found = {"a": DOWN} if state == "x" else {}
        news = compare("sinks", known, found, NOW + timedelta(minutes=minute))
        heard += "".join(event.summary[0] for event in news) or "."
    assert heard == told


def test_a_flood_of_troubles_is_told_as_a_few():
    known, found = {}, {str(number): DOWN for number in range(1000)}
    news = compare("sinks", known, found, NOW)
    assert (len(news), news[-1].summary) == (MOST_TROUBLES + 1, "down, and 974 more like it")
    assert compare("sinks", known, found, NOW) == []


def test_a_warning_that_becomes_an_error_is_told_again():
    known, slow = {}, Trouble(severity=Severity.WARN, summary="slow", over="up")
    looks = (compare("sources", known, {"a": each}, NOW) for each in (slow, DOWN, slow, DOWN))
    assert [event.summary for news in looks for event in news] == ["slow", "down"]

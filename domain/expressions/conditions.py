"""The conditions of publish and subscribe rules, and of the Filter action."""

from collections.abc import Mapping, Sequence

from domain.errors import Refused
from domain.expressions.checks import checked
from domain.expressions.evaluation import evaluate, truth
from domain.expressions.members import Facts
from domain.model.content import Content


def check(text: str | None) -> None:
    """Raises Refused, with the cause and its position, for bad syntax or an unknown name."""
    if text and text.strip():
        checked(text, "condition")


def holds(text: str | None, metadata: Mapping[str, str], content: Sequence[Content]) -> bool:
    """No condition is true. One that fails, or yields null, is false."""
    if not (text and text.strip()):
        return True
    try:
        return truth(evaluate(text, Facts(dict(metadata), list(content))))
    except Refused:
        return False

import pytest

from domain import patterns
from domain.errors import Refused, TooLarge


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("a.c", "abc", True),
        ("a.c", "abcd", False),
        (r"\Qa.c\E+", "a.cc", True),
        (r"\Qa.c\E", "abc", False),
        (r"\\Q.", "\\Qx", True),
        ("[a-z&&[^x]]+", "abx", False),
        (r"(?<year>\d{4})-\p{Alpha}++", "2026-May", True),
        ("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "6f1c0000-0000-4000-8000-000000000001", True),
        (".{1,1000000}", "x", True),
    ],
)
def test_java_patterns_match_the_whole_text(pattern, text, expected):
    assert patterns.fullmatch(pattern, text) is expected


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(hunter2", r"missing \)"),
        ("*hunter2", "nothing to repeat"),
        ("a{99999999999}", "multiply"),
        ("((a{100}){100}){100}", "multiply"),
        ("(a{1000}[)]){1000}", "multiply"),
        ("(" * 40 + "a" + ")+" * 40, "multiply"),
        ("(" * 2000 + ")" * 2000, "nested"),
        ("a" * 10_001, "at most 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_or_costly_pattern_is_refused_without_being_repeated(pattern, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        patterns.check(pattern)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "use",
    [
        patterns.fullmatch,
        patterns.search,
        patterns.split,
        lambda p, t: [*patterns.replace(p, "", t)],
    ],
)
def test_a_runaway_match_is_stopped(use, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.01)
    with pytest.raises(TooLarge, match="stopped"):
        use("(a|aa)+$", "a" * 80 + "!")


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        (r"(\w)=(\d)", "$2=$1", "1=a 2=b"),
        (r"(?<key>\w)=\d", "${key}", "a b"),
        (r"(\w)=\d", "$10", "a0 b0"),
        (r"=(x)?", r"\$$1\\", "a$\\1 b$\\2"),
        (r"\d", "<$0>", "a=<1> b=<2>"),
    ],
)
def test_replacements_are_written_as_in_java(pattern, replacement, expected):
    assert "".join(patterns.replace(pattern, replacement, "a=1 b=2")) == expected

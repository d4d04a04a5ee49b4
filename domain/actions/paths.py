"""Keeps a file's name inside the folder or prefix that it is written under."""

import re

# Windows, where a partner's server or tools may run, also divides a path at a backslash.
_DOTS = re.compile(r"(?<![^/\\])\.\.?(?![^/\\])")


def climbs(path: str) -> bool:
    return ".." in _DOTS.findall(path)


def contained(name: str) -> str:
    """With `_` for each dot of a part that is `.` or `..`."""
    return _DOTS.sub(lambda dots: "_" * len(dots[0]), name)

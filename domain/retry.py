"""Trying again at once: after a lost race, and after a batch that was partly done."""

import random
from collections.abc import Callable
from typing import TypeVar

from domain.errors import Conflict, PartlyDone, TryLater
from domain.ports import Clock

T = TypeVar("T")
_TRIES = 30


def until_won(clock: Clock, attempt: Callable[[], T]) -> T:
    """The loser of a race reads again and re-applies."""
    return _again(clock, attempt, Conflict, "Lost to other writers")


def until_done(clock: Clock, batch: T, call: Callable[[T], T]) -> None:
    """`call` takes a batch and gives the part of it that was left undone, which may be empty."""

    def attempt() -> None:
        nonlocal batch
        if batch := call(batch):
            raise PartlyDone

    _again(clock, attempt, PartlyDone, "AWS left part of a batch undone")


def _again(clock: Clock, attempt: Callable[[], T], fault: type[Exception], what: str) -> T:
    for failures in range(_TRIES):
        try:
            return attempt()
        except fault:
            if failures:
                # At random, or the same callers would meet again.
                clock.sleep(random.uniform(0, min(0.5, 0.01 * 2**failures)))
    raise TryLater(f"{what} {_TRIES} times in a row")

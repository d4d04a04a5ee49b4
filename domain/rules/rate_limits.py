"""A token bucket, kept as one number: the time at which it will be full again.

Times are in nanoseconds, so that one byte of a fast limit still costs something.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from domain.configuration.flows import RateLimit, RateLimitUnit

SECOND = 10**9


def nanoseconds(at: datetime) -> int:
    return round(at.timestamp() * 1000) * 10**6


def cost(limit: RateLimit, size: int) -> int:
    """How long the bucket takes to earn back one file of this size."""
    tokens = size if limit.unit is RateLimitUnit.BYTES else 1
    return tokens * limit.duration_seconds * SECOND // limit.max_amount


def slack(limit: RateLimit) -> int:
    """How far from full the bucket can be and still hold a token."""
    return limit.duration_seconds * SECOND - cost(limit, 1)


def waits(limit: RateLimit, full_at: int, now: datetime, sizes: Iterable[int]) -> Iterator[int]:
    """In how many whole seconds each of these files, taken in order, will find a token."""
    debt = max(0, full_at - nanoseconds(now))
    for size in sizes:
        yield -(-max(0, debt - slack(limit)) // SECOND)
        debt += cost(limit, size)

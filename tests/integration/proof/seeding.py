"""Makes dids, write ids and jitter follow from a seed."""

import random
import sys
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

from moto.moto_api._internal import mock_random


@contextmanager
def seeded(seed):
    @cache
    def stream_of(module):
        return random.Random(f"{seed} {module}")

    def urandom(size):
        # A stream for each module, so that what a library draws on its first use shifts no did.
        frame = sys._getframe(1)
        while frame.f_globals["__name__"] in ("uuid", "secrets", "random"):
            frame = frame.f_back
        return stream_of(frame.f_globals["__name__"]).randbytes(size)

    jitter = stream_of("jitter")
    drawn = {name: getattr(jitter, name) for name in ("uniform", "randint", "randrange")}
    mock_random.seed(seed)
    try:
        with patch("os.urandom", urandom), patch.multiple(random, _urandom=urandom, **drawn):
            yield
    finally:
        mock_random.seed()

"""Tells whether two streams hold the same bytes."""

import hashlib
from collections.abc import Iterable, Iterator


class Digest:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._hash.update(chunk)
            yield chunk

    def __str__(self) -> str:
        return self._hash.hexdigest()


def digest(chunks: Iterable[bytes]) -> str:
    made = Digest()
    for _ in made.passing(chunks):
        pass
    return str(made)

"""Content as a file, for libraries that cannot take chunks."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from domain.model.content import Content

_SKIP_BYTES = 1024 * 1024


class ContentReader(io.RawIOBase):
    """Seeks by asking the store for another range, so a zip of any size needs no disk."""

    def __init__(self, read: Callable[[Content], Iterator[bytes]], content: Content) -> None:
        self._read, self._content, self._size = read, content, content.size
        self._position = 0
        self._chunks: Iterator[bytes] | None = None
        self._chunk, self._chunk_start = b"", 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("The position is before the start of the content")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        ahead = self._position - self._chunk_start
        if self._chunks is None or not 0 <= ahead <= len(self._chunk) + _SKIP_BYTES:
            self._chunks = self._read(self._content.slice(self._position, self._size))
            self._chunk, self._chunk_start = b"", self._position
        while self._position >= self._chunk_start + len(self._chunk):
            self._chunk_start += len(self._chunk)
            self._chunk = next(self._chunks)
        start = self._position - self._chunk_start
        piece = self._chunk[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

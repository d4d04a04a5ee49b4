"""One run of a built-in action: its input, its tools, and what it has written and logged."""

from collections.abc import Iterable, Iterator
from io import BufferedReader

from domain import budget
from domain.actions.ports import Tools
from domain.actions.streams import ContentReader
from domain.errors import TooLarge
from domain.model.content import Content, Segment
from domain.model.results import Invocation, LogMessage, LogSeverity, combined

DOCUMENT_BYTES = 16 * 1024 * 1024
"""The most that an action holds in memory as one piece."""
_SECONDS_PER_BYTE = 10 / 1_000_000
_SECONDS_PER_REQUEST = 0.05


class Context:
    def __init__(self, invocation: Invocation, tools: Tools) -> None:
        seen = combined(invocation)
        self.invocation = invocation
        self.tools = tools
        self.content = seen.content
        self.metadata = seen.metadata
        self.messages: list[LogMessage] = []
        self.written: list[Segment] = []
        self.most_written: int | None = None
        """How many bytes the action may write in all."""
        self._bytes_written = 0

    def read(self, content: Content) -> Iterator[bytes]:
        budget.earn(_SECONDS_PER_REQUEST * len(content.segments))
        for chunk in self.tools.content.read(content):
            budget.earn(_SECONDS_PER_BYTE * len(chunk))
            yield chunk

    def open(self, content: Content) -> BufferedReader:
        """A seekable file, for libraries that want one."""
        return BufferedReader(ContentReader(self.read, content), 64 * 1024)

    def load(self, content: Content, limit: int = DOCUMENT_BYTES) -> bytes:
        if content.size > limit:
            raise TooLarge(
                f"This step holds the whole content in memory, up to {limit:,} bytes; "
                f"the content has {content.size:,}"
            )
        return b"".join(self.read(content))

    def write(
        self, chunks: Iterable[bytes], name: str | None, media_type: str, tags: Iterable[str] = ()
    ) -> Content:
        segments = self.tools.content.write(self.invocation.did, self._counted(chunks))
        self.written += segments
        return Content(name=name, media_type=media_type, segments=segments, tags=list(tags))

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            budget.earn(0)
            self._bytes_written += len(chunk)
            if self.most_written is not None and self._bytes_written > self.most_written:
                raise TooLarge(
                    f"The output passed {self.most_written:,} bytes, the most that an action may "
                    "write for an input of this size"
                )
            yield chunk

    def log(self, severity: LogSeverity, message: str) -> None:
        self.messages.append(
            LogMessage(
                severity=severity,
                created=self.tools.clock.now(),
                source=self.invocation.action_name,
                message=message,
            )
        )

"""One run of a built-in action: its input, its tools, and what it has written and logged."""

from collections.abc import Iterable, Iterator
from io import BufferedReader

from domain.actions.ports import Tools
from domain.actions.streams import ContentReader
from domain.errors import TooLarge
from domain.model.content import Content, Segment
from domain.model.results import Invocation, LogMessage, LogSeverity, combined

DOCUMENT_BYTES = 16 * 1024 * 1024
"""The most that an action holds in memory as one piece."""


class Context:
    def __init__(self, invocation: Invocation, tools: Tools) -> None:
        seen = combined(invocation)
        self.invocation = invocation
        self.tools = tools
        self.content = seen.content
        self.metadata = seen.metadata
        self.messages: list[LogMessage] = []
        self.written: list[Segment] = []

    def read(self, content: Content) -> Iterator[bytes]:
        return self.tools.content.read(content)

    def open(self, content: Content) -> BufferedReader:
        """A seekable file, for libraries that want one."""
        return BufferedReader(ContentReader(self.tools.content, content), 64 * 1024)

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
        segments = self.tools.content.write(self.invocation.did, chunks)
        self.written += segments
        return Content(name=name, media_type=media_type, segments=segments, tags=list(tags))

    def log(self, severity: LogSeverity, message: str) -> None:
        self.messages.append(
            LogMessage(
                severity=severity,
                created=self.tools.clock.now(),
                source=self.invocation.action_name,
                message=message,
            )
        )

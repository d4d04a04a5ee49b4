"""What built-in actions need from the world."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from domain.errors import Refused
from domain.ports import Clock, ContentStore


class Unavailable(Refused):
    """The partner could not be reached or was busy, which says nothing about this file."""


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


@dataclass(frozen=True, kw_only=True, repr=False)
class Tls:
    """Each is PEM text, or empty."""

    authorities: str = ""
    certificate: str = ""
    key: str = ""
    key_password: str = ""


@dataclass(frozen=True, kw_only=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]
    body: Iterable[bytes]
    size: int
    connect_seconds: float
    read_seconds: float
    proxy_url: str | None = None
    proxy_authorization: str | None = None
    tls: Tls = Tls()


@dataclass(frozen=True)
class HttpReply:
    status: int
    body: str
    """Its beginning, and only when the status is not 2xx."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """By their names in lower case."""


class Http(Protocol):
    def send(self, request: HttpRequest) -> HttpReply:
        """Send once, following no redirect. Raises Refused when there is no reply."""

    def fetch(
        self, request: HttpRequest
    ) -> AbstractContextManager[tuple[HttpReply, Iterator[bytes]]]:
        """The same, with the body of a 2xx reply to stream."""


class Secrets(Protocol):
    def get(self, name: str) -> str:
        """Raises Refused if there is no such secret, or it is not egress's to read."""


class Buckets(Protocol):
    def put(
        self,
        bucket: str,
        key: str,
        chunks: Iterable[bytes],
        media_type: str,
        metadata: Mapping[str, str],
    ) -> None:
        """Write an object outside the stack. Raises Refused when the bucket does not take it."""


@dataclass(frozen=True, kw_only=True)
class Tools:
    content: ContentStore
    clock: Clock
    http: Http
    secrets: Secrets
    buckets: Buckets
    system_name: str

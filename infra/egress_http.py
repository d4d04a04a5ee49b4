"""HTTP egress: one streamed request on a connection of its own."""

import socket
import ssl
import time
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPException

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError
from urllib3.util import Url, parse_url

from domain.actions.addresses import forbidden
from domain.actions.ports import HttpReply, HttpRequest
from domain.errors import Refused

REPLY_BYTES = 32 * 1024
_ADDRESSES_TRIED = 4
_FAILURES = (OSError, HTTPError, HTTPException, UnicodeError)


class HttpSender:
    """No pool: a connection kept while Lambda is frozen dies unseen, and would fail a file."""

    def __init__(self, *, guarded: bool) -> None:
        self._guarded = guarded

    def send(self, request: HttpRequest) -> HttpReply:
        try:
            url = parse_url(request.url)
        except HTTPError:
            raise Refused("The URL cannot be read") from None
        try:
            with closing(self._connect(request, url)) as connection:
                return _exchange(connection, request, url)
        except _FAILURES as error:
            # The host alone: a path or a query can hold a token.
            raise Refused(f"No reply from {url.netloc}: {_reason(error)}") from None

    def _connect(self, request: HttpRequest, url: Url) -> HTTPConnection:
        peer = parse_url(request.proxy_url) if request.proxy_url else url
        if request.proxy_url:
            # The proxy resolves the target's name, so only a written address can be judged.
            with suppress(socket.gaierror):
                self._addresses(url, socket.AI_NUMERICHOST)
        *others, last = self._addresses(peer)[:_ADDRESSES_TRIED]
        for address in others:
            with suppress(ConnectTimeoutError):  # a refused connection is one of these too
                return self._open(request, url, address, _port(peer))
        return self._open(request, url, last, _port(peer))

    def _addresses(self, url: Url, flags: int = 0) -> list[str]:
        """Resolved once and then connected to by number, so a name cannot change in between."""
        found = socket.getaddrinfo(_host(url), _port(url), type=socket.SOCK_STREAM, flags=flags)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for address in addresses:
            if self._guarded and (kind := forbidden(address)):
                raise Refused(f"Egress to {url.host} is not allowed: {address} is a {kind} address")
        return addresses

    def _open(self, request: HttpRequest, url: Url, address: str, port: int) -> HTTPConnection:
        timeout = request.connect_seconds
        connection = HTTPConnection(address, port, timeout=timeout)
        if url.scheme == "https":
            connection = HTTPSConnection(
                address, port, timeout=timeout, ssl_context=self._tls, server_hostname=_host(url)
            )
            if request.proxy_url:
                connection.set_tunnel(str(url.host), _port(url), _proxy_headers(request))
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        connection.timeout = request.read_seconds
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


def _exchange(connection: HTTPConnection, request: HttpRequest, url: Url) -> HttpReply:
    target, headers = url.request_uri, dict(request.headers)
    if request.proxy_url and url.scheme == "http":
        target = f"http://{url.netloc}{target}"
        headers |= _proxy_headers(request)
    if "host" not in map(str.lower, headers):
        headers["Host"] = str(url.netloc)
    headers["Content-Length"] = str(request.size)
    # http.client writes Latin-1, so this puts UTF-8 on the wire.
    headers = {name: value.encode().decode("latin-1") for name, value in headers.items()}
    cut_off = None
    try:
        connection.request(request.method, target, request.body, headers, preload_content=False)
    except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError) as error:
        cut_off = error  # a server that refuses early may have said why
    with connection.getresponse() as reply:
        if 200 <= reply.status < 300:
            if cut_off:
                raise cut_off
            return HttpReply(reply.status, "")
        body, deadline = b"", time.monotonic() + request.read_seconds
        with suppress(*_FAILURES):  # the status is the news; the body is a courtesy
            while len(body) < REPLY_BYTES and time.monotonic() < deadline:
                if not (more := reply.read1(REPLY_BYTES - len(body))):
                    break
                body += more
        return HttpReply(reply.status, body.decode(errors="replace"))


def _proxy_headers(request: HttpRequest) -> dict[str, str]:
    credentials = request.proxy_authorization
    return {"Proxy-Authorization": credentials} if credentials else {}


def _reason(error: BaseException) -> str:
    if isinstance(error, ConnectTimeoutError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return type(error).__name__


def _host(url: Url) -> str:
    return str(url.host).strip("[]")


def _port(url: Url) -> int:
    return url.port or (443 if url.scheme == "https" else 80)

"""A loopback HTTP server for sinks to deliver to."""

import ssl
from dataclasses import dataclass
from threading import Thread

from werkzeug import Request, Response
from werkzeug.datastructures import Headers
from werkzeug.serving import make_server

from infra.local.sandbox import QuietHandler


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    headers: Headers
    body: bytes
    status: int
    """What the listener answered."""


class Listener:
    def __init__(self, tls=None, port=0):
        self.requests: list[Received] = []
        self.status = 200
        self.status_of = {}
        """By body, for the requests that are answered otherwise."""
        self.reply = b""
        self.headers = {}
        self._server = make_server(
            "127.0.0.1",
            port,
            self._answer,
            threaded=True,
            request_handler=QuietHandler,
            ssl_context=tls,
        )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.port}"

    @property
    def delivered(self):
        """The bodies of the requests that it accepted."""
        return [request.body for request in self.requests if request.status < 300]

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _answer(self, environ, start_response):
        request = Request(environ)
        status = self.status_of.get(request.get_data(), self.status)
        headers = Headers(request.headers)
        self.requests.append(
            Received(request.method, environ["RAW_URI"], headers, request.get_data(), status)
        )
        return Response(self.reply, status, self.headers)(environ, start_response)


def demanding_tls(authority):
    """For a listener that this trustme authority vouches for, and that serves only its clients."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    return context

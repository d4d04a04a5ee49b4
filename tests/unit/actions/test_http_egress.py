"""Every request here goes to a server that the test itself opened on loopback."""

import json
import socket
import ssl
import time
from datetime import timedelta
from email.utils import format_datetime
from queue import Queue
from types import SimpleNamespace

import pytest
import trustme

from domain.actions.addresses import forbidden
from domain.errors import TryLater
from domain.model.results import Egressed, Errored, Filtered
from infra.egress_http import HttpSender
from infra.tls import context as tls_context
from tests.support.actions import DID, Bench, MemoryContent

SECRETS = SimpleNamespace(get={"token": "Bearer hunter2/+\n", "proxy": "hunter3"}.get)


@pytest.fixture
def bench():
    return Bench(MemoryContent(chunk=100_000), secrets=SECRETS)


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("127.8.9.10", "loopback"),
        ("::1", "loopback"),
        ("0.0.0.0", "loopback"),
        ("::", "loopback"),
        ("::ffff:127.0.0.1", "loopback"),
        ("169.254.169.254", "link-local"),
        ("::ffff:169.254.170.2", "link-local"),
        ("64:ff9b::a9fe:a9fe", "link-local"),
        ("fe80::1%eth0", "link-local"),
        ("fd00:ec2::254", "link-local"),
        ("10.1.2.3", None),
        ("203.0.113.5", None),
        ("2001:db8::1", None),
    ],
)
def test_which_addresses_are_forbidden(address, kind):
    assert forbidden(address) == kind


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("parameter", ["url", "proxyUrl"])
def test_a_deployed_stack_sends_nothing_to_loopback(listener, host, parameter):
    parameters = {"url": "http://sink.invalid", parameter: listener.url.replace("127.0.0.1", host)}
    error = Bench(http=HttpSender(guarded=True)).error("HttpEgress", "x", **parameters)
    assert error.cause == "Service POST failure"
    assert "is a loopback address" in error.context
    assert not error.passing
    assert listener.requests == []


def test_the_first_content_arrives_with_its_description(bench, listener):
    data, name = bytes(range(256)) * 1000, "Årsbok\r\nX-Evil: 日本語.pdf"
    result = bench.run(
        "HttpEgress",
        bench.content(data, name, "application/pdf"),
        "second",
        metadata={"k": "é\n", "did": "not mine"},
        url=f"{listener.url}/in box/é?a=1",
        metadataKey="Metadata",
        extraHeaders={"X-Name": name},
    )
    (request,) = listener.requests
    assert (result, request.method, request.body) == (Egressed(), "POST", data)
    assert request.path == "/in%20box/%C3%A9?a=1"
    assert request.headers["Content-Length"] == "256000"
    assert request.headers["Content-Type"] == "application/pdf"
    assert request.headers["Idempotency-Key"] == "key-1"
    assert request.headers["X-Name"].encode("latin-1").decode() == "Årsbok%0D%0AX-Evil: 日本語.pdf"
    assert json.loads(request.headers["Metadata"]) == {
        "k": "é\n",
        "did": DID,
        "dataSource": "source",
        "flow": "flow",
        "filename": name,
        "originalFilename": "original.txt",
    }
    assert "first of 2" in bench.messages[0].message


@pytest.mark.parametrize(("method", "body"), [("PUT", b"x"), ("PATCH", b"x"), ("DELETE", b"")])
def test_other_methods(bench, listener, method, body):
    assert bench.run("HttpEgress", "x", url=listener.url, method=method) == Egressed()
    assert (listener.requests[0].method, listener.requests[0].body) == (method, body)


@pytest.mark.parametrize(
    ("policy", "result", "sent"),
    [
        ("ERROR", Errored(cause="Cannot perform egress: no content available"), []),
        ("FILTER", Filtered(cause="Content is null - filtered by noContentPolicy"), []),
        ("SEND_EMPTY", Egressed(), [(b"", None)]),
    ],
)
def test_no_content(bench, listener, policy, result, sent):
    assert bench.run("HttpEgress", url=listener.url, noContentPolicy=policy) == result
    assert [(r.body, r.headers.get("Content-Type")) for r in listener.requests] == sent


def test_an_ingress_route_is_given_the_content_type_that_it_requires(bench, listener):
    bench.run("DeltaFiEgress", url=listener.url, noContentPolicy="SEND_EMPTY")
    assert listener.requests[0].headers["Content-Type"] == "application/octet-stream"


@pytest.mark.parametrize("interim", [100, 101, 102, 103, 199])
@pytest.mark.parametrize(("final", "outcome"), [(200, Egressed), (400, Errored)])
def test_an_interim_reply_is_not_the_answer(bench, raw, interim, final, outcome):
    def answer(connection):
        connection.recv(9999)
        connection.sendall(f"HTTP/1.1 {interim} Wait\r\nLink: </a>\r\n\r\n".encode() * 2)
        connection.sendall(f"HTTP/1.1 {final} Done\r\nContent-Length: 2\r\n\r\nno".encode())

    result = bench.run("HttpEgress", "", url=f"http://127.0.0.1:{raw(answer)}")
    assert type(result) is outcome
    assert final == 200 or (result.cause[-3:], result.context) == ("400", "no")


@pytest.mark.parametrize(
    ("start", "drip", "cause"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x", "Service POST failure"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n", "Service POST failure"),
        (b"HTTP/1.1 500 No\r\n\r\n", b"x", "Unsuccessful HTTP POST: 500"),
        (
            b"HTTP/1.1 500 No\r\nTransfer-Encoding: chunked\r\n\r\n",
            b"0",
            "Unsuccessful HTTP POST: 500",
        ),
    ],
)
def test_a_server_that_drips_its_answer_is_cut_off(bench, raw, start, drip, cause):
    ended = Queue()

    def answer(connection):
        connection.recv(9999)
        try:
            connection.sendall(start)
            for _ in range(500):
                connection.sendall(drip)
                time.sleep(0.01)
        except OSError:
            ended.put("cut off")
        ended.put("heard out")

    error = bench.error("HttpEgress", "", url=f"http://127.0.0.1:{raw(answer)}", readTimeout=200)
    assert (error.cause, error.passing, ended.get()) == (cause, True, "cut off")


def test_a_server_that_sips_the_request_is_cut_off(raw):
    def sip(connection):
        while connection.recv(1000):
            time.sleep(0.001)

    bench = Bench(MemoryContent(100_000), http=HttpSender(guarded=False, longest_seconds=0.1))
    error = bench.error("HttpEgress", bytes(20_000_000), url=f"http://127.0.0.1:{raw(sip)}")
    assert (error.passing, "timed out after" in error.context) == (True, True)


@pytest.mark.parametrize("status", [301, 400, 401, 404, 408, 413, 429, 500, 503])
def test_which_replies_are_passing_faults(bench, listener, status):
    listener.status = status
    error = bench.error("HttpEgress", "x", url=listener.url)
    assert (error.passing, error.retry_after) == (status in (408, 429, 500, 503), None)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("30", 30),
        ("1.5", 1.5),
        (timedelta(seconds=90), 90),
        (timedelta(seconds=-90), 0),
        *[(nonsense, None) for nonsense in ("-1", "nan", "soon", "9" * 400, "")],
    ],
)
def test_retry_after_is_a_number_or_a_date(bench, listener, header, seconds):
    if isinstance(header, timedelta):
        header = format_datetime(bench.clock.now() + header, usegmt=True)
    listener.status, listener.headers = 429, {"Retry-After": header}
    waited = bench.error("HttpEgress", "x", url=listener.url).retry_after
    assert waited == pytest.approx(seconds, abs=0.999)


def test_missing_content_is_not_blamed_on_the_sink(bench, raw):
    content, port = bench.content(), raw(lambda connection: connection.makefile("rb").read())
    bench.store.objects.clear()
    error = bench.error("HttpEgress", content, url=f"http://127.0.0.1:{port}")
    assert (error.cause, error.passing) == ("Action execution exception", False)
    assert "no longer stored" in error.context


def test_a_refusal_is_an_error_with_the_start_of_the_reply(bench, listener):
    listener.status, listener.reply = 500, b"\xffbroken" + b"x" * 1_000_000
    error = bench.error("HttpEgress", "x", url=listener.url)
    assert error.cause == "Unsuccessful HTTP POST: 500"
    assert (error.context[:7], len(error.context)) == ("\ufffdbroken", 4096)
    assert len(listener.requests) == 1


def test_a_redirect_is_not_followed(bench, listener, raw):
    def redirect(connection):
        connection.recv(9999)
        connection.sendall(f"HTTP/1.1 307 Go\r\nLocation: {listener.url}\r\n\r\n".encode())

    error = bench.error("HttpEgress", "", url=f"http://127.0.0.1:{raw(redirect)}")
    assert (error.cause, listener.requests) == ("Unsuccessful HTTP POST: 307", [])
    assert f"Location: {listener.url}" in error.context


def test_a_server_that_refuses_before_reading_is_heard(bench, raw):
    def refuse(connection):
        connection.recv(10)
        connection.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n")

    error = bench.error("HttpEgress", bytes(20_000_000), url=f"http://127.0.0.1:{raw(refuse)}")
    assert error.cause == "Unsuccessful HTTP POST: 413"


@pytest.mark.parametrize(("listens", "reason"), [(True, "timed out"), (False, "refused")])
def test_a_silent_or_absent_server_is_an_error_that_hides_the_query(bench, listens, reason):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        url = f"http://127.0.0.1:{server.getsockname()[1]}/?token=hunter2"
        error = bench.error("HttpEgress", "x", url=url, readTimeout=20)
    assert error.cause == "Service POST failure"
    assert reason in error.context
    assert error.passing
    assert "hunter2" not in error.context


def test_a_store_fault_in_mid_request_is_tried_later(bench, raw):
    def read(content):
        yield b"x"
        raise TryLater("SlowDown")

    bench.store.read = read
    port = raw(lambda connection: connection.makefile("rb").read())
    with pytest.raises(TryLater):
        bench.run("HttpEgress", "xx", url=f"http://127.0.0.1:{port}")


@pytest.mark.parametrize("padding", [0, 4085, 4090])
def test_a_secret_is_sent_and_never_kept_even_if_echoed(bench, listener, padding):
    listener.status, listener.reply = 401, b"." * padding + b"hunter2/+ or hunter2%2F%2B is bad"
    error = bench.error(
        "HttpEgress", "x", url=listener.url, secretHeaders={"Authorization": "token"}
    )
    assert listener.requests[0].headers["Authorization"] == "Bearer hunter2/+"
    assert error.context.startswith("." * padding or "[secret] or [secret] is bad")
    assert "h" not in error.context


def test_a_proxy_gets_the_whole_url_and_its_credentials(bench, listener):
    proxy = {"proxyUrl": listener.url, "proxyUsername": "me", "proxyPassword": "proxy"}
    assert bench.run("HttpEgress", "x", url="http://sink.invalid/in", **proxy) == Egressed()
    (request,) = listener.requests
    assert request.path == "http://sink.invalid/in"
    assert request.headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMw=="


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, for the name localhost, which egress is made to trust."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tls_context.cache_clear()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    return context


@pytest.mark.parametrize("proxied", [False, True])
@pytest.mark.parametrize(("host", "outcome"), [("localhost", Egressed), ("127.0.0.1", Errored)])
def test_https_checks_the_name_in_the_url(bench, raw, tls, proxied, host, outcome):
    heard = []

    def answer(connection):
        if proxied:
            heard.append(connection.recv(9999))
            connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        try:
            with tls.wrap_socket(connection, server_side=True) as secured:
                secured.recv(9999)
                secured.sendall(b"HTTP/1.1 204 Done\r\n\r\n")
        except OSError:
            return

    port = raw(answer)
    proxy = {"proxyUrl": f"http://127.0.0.1:{port}"} if proxied else {}
    result = bench.run("HttpEgress", "", url=f"https://{host}:{port}", **proxy)
    assert type(result) is outcome
    assert outcome is Egressed or "certificate" in result.context
    assert [each.split()[:2] for each in heard] == [
        [b"CONNECT", f"{host}:{port}".encode()]
    ] * proxied


@pytest.mark.parametrize(("name", "header"), [("a b.txt", "a b.txt"), ("日本語.pdf", None)])
def test_another_deltafi_is_told_the_name_the_source_and_the_origin(bench, listener, name, header):
    content = bench.content(name=name)
    bench.run("DeltaFiEgress", content, metadata={"k": "v"}, url=listener.url, flow="there")
    headers = listener.requests[0].headers
    assert (headers.get("Filename"), headers["DataSource"]) == (header, "there")
    origin = {"k": "v", "originalDid": DID, "originalSystem": "here"}
    assert json.loads(headers["Metadata"]) == origin | ({} if header else {"filename": name})


@pytest.mark.parametrize("given", [{"flow": "source"}, {"metadata": {"originalSystem": "here"}}])
def test_egress_back_to_the_same_source_is_circular(bench, listener, given):
    error = bench.error("DeltaFiEgress", "x", url=listener.url, **given)
    assert (error.cause, listener.requests) == ("Circular egress detected", [])

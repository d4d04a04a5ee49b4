"""RestIngress, against servers that each test opens on loopback, and SmokeTestIngress."""

import gzip
import time
from contextlib import suppress

import pytest
import trustme

from domain.errors import TryLater
from infra.egress_http import HttpSender
from tests.support.listener import Listener, demanding_tls
from tests.support.partners import PartnerBench


@pytest.fixture
def bench():
    return PartnerBench()


def killed_after(bench, step, action, **parameters):
    def die(done):
        if done == step:
            raise TryLater("killed")

    bench.intake.after = die
    with pytest.raises(TryLater):
        bench.collect(action, **parameters)
    bench.intake.after = lambda _: None


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        (None, "input-file"),
        ('attachment; filename="rates 1.csv"', "rates 1.csv"),
        ("attachment; filename=../../rates.csv", "rates.csv"),
        ("attachment; filename*=UTF-8''%C3%A9.csv", "é.csv"),
        ('inline; filename="é.csv"'.encode().decode("latin-1"), "é.csv"),
    ],
)
def test_each_reply_is_a_file(bench, listener, disposition, name):
    bench.secrets["token"] = "Bearer hunter2"
    listener.reply, listener.headers = b"1,2", {"Content-Type": "text/csv", "ETag": '"1"'}
    listener.headers |= {"Content-Disposition": disposition} if disposition else {}
    given = {"headers": {"Accept": "text/csv"}, "secretHeaders": {"Authorization": "token"}}
    for _ in range(2):
        assert bench.collect("RestIngress", url=listener.url, **given).status == "HEALTHY"
    assert (bench.intake.files, bench.intake.memo) == ([(name, b"1,2")] * 2, None)
    assert {item.media_type for item in bench.intake.items.values()} == {"text/csv"}
    request = listener.requests[1]
    assert (request.method, request.headers["Accept"]) == ("GET", "text/csv")
    assert request.headers["Authorization"] == "Bearer hunter2"


@pytest.mark.parametrize("status", [204, 302, 404, 503])
def test_another_status_makes_no_file(bench, listener, status):
    bench.secrets["token"] = "hunter2"
    listener.status, listener.reply = status, b"no hunter2"
    collected = bench.collect("RestIngress", url=listener.url, secretHeaders={"Key": "token"})
    assert (collected.status, bench.intake.files) == (
        "UNHEALTHY" if status > 204 else "HEALTHY",
        [],
    )
    failed = f"Unable to get file from REST URL: Bad response status: {status}\nno [secret]"
    assert status == 204 or collected.message == failed


def test_a_compressed_reply_is_unpacked(bench, listener):
    listener.reply, listener.headers = gzip.compress(b"1,2"), {"Content-Encoding": "gzip"}
    bench.collect("RestIngress", url=listener.url)
    assert bench.intake.files == [("input-file", b"1,2")]


@pytest.mark.parametrize(
    ("head", "drips"),
    [(b"Content-Length: 99\r\n", 0), (b"Transfer-Encoding: chunked\r\n", 0), (b"", 500)],
)
def test_half_a_reply_is_not_a_file(raw, head, drips):
    def answer(connection):
        connection.recv(9999)
        connection.sendall(b"HTTP/1.1 200 OK\r\n" + head + b"\r\n4\r\nhalf\r\n")
        with suppress(OSError):
            for _ in range(drips):
                connection.sendall(b"x")
                time.sleep(0.01)

    bench = PartnerBench(http=HttpSender(guarded=False, longest_seconds=0.5))
    collected = bench.collect("RestIngress", url=f"http://127.0.0.1:{raw(answer)}")
    assert (collected.status, bench.intake.files) == ("UNHEALTHY", [])
    assert "broke off" in collected.message


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
def test_an_unchanged_reply_is_skipped(bench, listener, validator, condition):
    bench.intake.memo = "set by an operator"
    steps = [(200, "1", "/"), (304, "1", "/"), (200, "1", "/"), (200, "2", "/"), (200, "2", "/b")]
    for listener.status, version, path in steps:
        listener.reply, listener.headers = version.encode(), {validator: version}
        collected = bench.collect("RestIngress", url=listener.url + path, skipUnchanged=True)
        assert collected.status == "HEALTHY"
    assert [data for _, data in bench.intake.files] == [b"1", b"2", b"2"]
    assert [r.headers.get(condition) for r in listener.requests] == [None, "1", "1", "1", None]


@pytest.mark.parametrize(("then", "files"), [("1", [b"1"]), ("2", [b"1", b"2"])])
def test_a_repeated_poll_neither_doubles_nor_skips_a_version(bench, listener, then, files):
    given = {"url": listener.url, "skipUnchanged": True}
    listener.reply, listener.headers = b"1", {"ETag": "1"}
    killed_after(bench, "take", "RestIngress", **given)
    listener.reply, listener.headers = then.encode(), {"ETag": then}
    bench.collect("RestIngress", **given)
    assert [data for _, data in bench.intake.files] == files


def test_polling_with_a_private_authority_and_a_client_certificate(bench):
    authority = trustme.CA()
    bench.secrets["ca"] = authority.cert_pem.bytes().decode()
    bench.secrets["me"] = authority.issue_cert("me").private_key_and_cert_chain_pem.bytes().decode()
    with Listener(demanding_tls(authority)) as partner:
        partner.reply = b"x" * 1_000_000
        assert "is not trusted" in bench.collect("RestIngress", url=partner.url).message
        bench.collect("RestIngress", url=partner.url, caCertificate="ca", clientCertificate="me")
    assert bench.intake.files == [("input-file", partner.reply)]


def test_a_deployed_stack_does_not_poll_loopback(listener):
    collected = PartnerBench(http=HttpSender(guarded=True)).collect("RestIngress", url=listener.url)
    assert ("is a loopback address" in collected.message, listener.requests) == (True, [])


@pytest.mark.parametrize("step", ["take", "keep_memo"])
def test_smoke_files_are_numbered_without_a_gap_or_a_repeat(bench, step):
    killed_after(bench, step, "SmokeTestIngress", metadata={"k": "v"})
    assert bench.collect("SmokeTestIngress").message == "Successfully created flow-0"
    bench.collect("SmokeTestIngress", content="é")
    (first, random), second = bench.intake.files
    assert (first, len(random), second) == ("flow-0", 500, ("flow-1", "é".encode()))
    metadata = [item.metadata for item in bench.intake.items.values()]
    assert (metadata, bench.intake.memo) == ([{"k": "v", "index": "0"}, {"index": "1"}], "1")


@pytest.mark.parametrize(
    ("delay", "name", "waited"), [(0, "flow-0 (trigger immediate)", 0), (1, "flow-0 (delayed)", 2)]
)
def test_a_smoke_run_is_delayed_or_triggers_another(bench, delay, name, waited):
    start, given = bench.clock.now(), {"delayMS": 2000, "triggerImmediateChance": 1}
    collected = bench.collect("SmokeTestIngress", delayChance=delay, **given)
    assert (bench.intake.files[0][0], collected.execute_immediate) == (name, not delay)
    assert (bench.clock.now() - start).total_seconds() == waited

"""Writing, signing in and host keys, against an SSH server that each test starts on loopback."""

import errno
import socket
from random import Random
from threading import Event

import paramiko
import pytest
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from domain.actions import catalog
from domain.errors import TryLater
from domain.model.results import Egressed
from tests.support.actions import type_name
from tests.support.partners import PartnerBench
from tests.support.ssh_server import PASSWORD, SshServer

LARGE = Random(1).randbytes(5_000_000)
RSA = rsa.generate_private_key(65537, 2048)


@pytest.fixture
def bench():
    return PartnerBench()


@pytest.fixture
def server(tmp_path):
    with SshServer(tmp_path) as running:
        yield running


@pytest.fixture
def send(bench, server):
    def send(data=b"data", name="a.txt", **more):
        given = server.login | {"directory": "out"} | more
        return bench.run("SftpEgress", bench.content(data, name), **given)

    return send


def test_a_file_appears_only_when_it_is_whole(server, send):
    written = set()
    server.before = lambda asked, path: asked == "write" and written.add(path)
    assert send(LARGE, "day 1/é.bin", directory="/out/2026/") == Egressed()
    assert server.files() == {"out/2026/day 1/é.bin": LARGE}
    assert written == {"out/2026/day 1/.deltafiles-key-1.part"}


@pytest.mark.parametrize(
    ("if_exists", "files"),
    [
        ("KEEP_BOTH", {"out/a.txt": b"old", "out/a-key-1.txt": b"new"}),
        ("REPLACE", {"out/a.txt": b"new"}),
        ("ERROR", {"out/a.txt": b"old"}),
    ],
)
def test_another_file_of_that_name_and_then_a_repeat(server, send, if_exists, files):
    assert send(b"old", ifExists=if_exists) == send(b"old", ifExists=if_exists) == Egressed()
    for _ in range(2):
        assert (send(b"new", ifExists=if_exists) == Egressed()) == (if_exists != "ERROR")
        assert server.files() == files


def failing(operation, code):
    def before(asked, _):
        if asked == operation:
            raise OSError(code, "no")

    return before


def test_replacing_works_without_opensshs_extension(server, send):
    server.put("out/a.txt", b"old")
    server.before = failing("posix_rename", errno.ENOSYS)
    assert send(ifExists="REPLACE") == Egressed()
    assert server.files() == {"out/a.txt": b"data"}


@pytest.mark.parametrize(
    ("name", "path"), [("../../x", "out/__/__/x"), ("/etc/x", "out/etc/x"), ("..", "out/__")]
)
def test_a_name_stays_in_the_directory(server, send, name, path):
    assert (send(name=name), list(server.files())) == (Egressed(), [path])


@pytest.mark.parametrize(
    "given", [{"filename": "../x"}, {"directory": "out/../x"}, {"name": "a/"}, {"name": "a\0b"}]
)
def test_a_path_that_cannot_be_meant_is_an_error(server, send, given):
    assert (send(**given).cause, server.offered) == ("Unable to write to SFTP server", [])


@pytest.mark.parametrize("operation", ["mkdir", "open", "write", "rename"])
def test_a_refusal_is_not_passing_and_leaves_nothing(server, send, operation):
    server.before = failing(operation, errno.EACCES)
    error = send()
    assert (error.passing, server.files()) == (False, {})
    assert "Permission denied" in error.context


@pytest.mark.parametrize("operation", ["write", "rename"])
def test_a_broken_connection_is_passing_and_the_next_attempt_clears_up(server, send, operation):
    def hang_up(asked, _):
        if asked == operation:
            server.hang_up()
            raise OSError(errno.EIO, "gone")

    server.before = hang_up
    assert send(LARGE).passing
    assert "out/a.txt" not in server.files()
    server.before = lambda *_: None
    assert (send(), server.files()) == (Egressed(), {"out/a.txt": b"data"})


def test_a_fault_of_the_content_store_is_tried_later(bench, server, send):
    def read(content):
        yield b"x"
        raise TryLater("SlowDown")

    bench.store.read = read
    with pytest.raises(TryLater):
        send()
    assert server.files() == {}


def test_a_server_that_stalls_is_passing(server, send):
    over = Event()
    server.before = lambda asked, _: asked == "write" and over.wait(5)
    error = send(readTimeout=500)
    over.set()
    assert (error.passing, "timed out" in error.context) == (True, True)


@pytest.mark.parametrize(("listens", "reason"), [(True, "timed out"), (False, "refused")])
def test_a_silent_or_absent_server_is_passing(send, listens, reason):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        error = send(port=silent.getsockname()[1], connectTimeout=100)
    assert (error.passing, reason in error.context) == (True, True)


def test_a_wrong_password_is_not_passing(send):
    error = send(password="wrong")
    assert (error.passing, "Authentication failed" in error.context) == (False, True)


@pytest.mark.parametrize("parameter", ["passwordSecret", "passwordEnvVar"])
def test_a_secret_beats_the_plain_password(bench, send, parameter):
    bench.secrets["mine"] = PASSWORD + "\r\n"
    assert send(password="wrong", **{parameter: "mine"}) == Egressed()


@pytest.mark.parametrize(
    ("key", "form", "password"),
    [
        (ed25519.Ed25519PrivateKey.generate(), "OpenSSH", None),
        (ed25519.Ed25519PrivateKey.generate(), "PKCS8", "open sesame"),
        (ec.generate_private_key(ec.SECP384R1()), "OpenSSH", "open sesame"),
        (RSA, "TraditionalOpenSSL", None),
        (RSA, "OpenSSH", None),
    ],
)
def test_a_private_key(bench, server, send, key, form, password):
    lock = keys.BestAvailableEncryption(password.encode()) if password else keys.NoEncryption()
    text = key.private_bytes(keys.Encoding.PEM, getattr(keys.PrivateFormat, form), lock).decode()
    bench.secrets |= {"key": text.replace("\n", "\r\n"), "unlock": password}
    given = {"password": None, "privateKeySecret": "key"}
    if password:
        assert "if it is locked" in send(**given).context
        given["privateKeyPasswordSecret"] = "unlock"
    assert "did not accept the key" in send(**given).context
    public = key.public_key().public_bytes(keys.Encoding.OpenSSH, keys.PublicFormat.OpenSSH)
    server.user_keys.append(public.decode().split()[1])
    assert send(**given) == Egressed()


def test_a_changed_host_key_is_refused_until_it_is_accepted(server, send):
    assert send() == Egressed()
    server.host_keys, server.offered = [new := paramiko.ECDSAKey.generate()], []
    error = send()
    assert error.context.endswith(f"accept it with the parameter hostKey: {new.fingerprint}")
    assert (error.passing, server.offered) == (False, [])
    assert send(hostKey=new.fingerprint) == send() == Egressed()


def test_a_given_host_key_may_be_any_of_the_servers(server, send):
    second = paramiko.RSAKey(key=RSA)
    assert "not the one in hostKey" in send(hostKey=second.fingerprint).context
    assert server.offered == []
    server.host_keys.append(second)
    assert send(hostKey=f"# comment\n[127.0.0.1]:22 ssh-rsa {second.get_base64()}\n") == Egressed()
    assert send() == Egressed()  # by the pin, though the server shows another key first


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_deployed_stack_does_not_connect_to_loopback(server, host):
    bench, given = PartnerBench(guarded=True), server.login | {"host": host, "directory": "."}
    error = bench.error("SftpEgress", "x", **given)
    collected = bench.collect("SftpIngress", **given, fileRegex=".*")
    assert "is a loopback address" in error.context
    assert "is a loopback address" in collected.message
    assert (error.passing, server.offered) == (False, [])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"host": "sftp://example.com"}, "name or address alone"),
        ({"host": "example.com:22"}, "name or address alone"),
        ({"hostKey": "MD5:12:34"}, "Should be a fingerprint"),
        ({"password": None}, "Give passwordSecret or privateKeySecret"),
    ],
)
def test_a_mistake_is_found_when_the_plan_is_saved(given, said):
    plan = {"host": "2001:db8::1", "username": "me", "password": "x", "directory": "out"}
    assert catalog.parameter_errors(type_name("SftpEgress"), plan) == []
    [error] = catalog.parameter_errors(type_name("SftpEgress"), plan | given)
    assert said in error

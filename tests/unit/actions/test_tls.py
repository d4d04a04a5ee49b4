from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem

from domain.model.results import Egressed
from tests.support.actions import Bench, MemoryContent
from tests.support.listener import Listener, demanding_tls

AUTHORITY, STRANGER = trustme.CA(), trustme.CA()
CLIENT = AUTHORITY.issue_cert("client.example")
LOCKED = pem.load_pem_private_key(CLIENT.private_key_pem.bytes(), None).private_bytes(
    pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(b"hunter2")
)
SECRETS = {
    "ca": AUTHORITY.cert_pem.bytes(),
    "bundle": "# Tanúsítvány\n".encode()
    + (STRANGER.cert_pem.bytes() + AUTHORITY.cert_pem.bytes()).replace(b"\n", b"\r\n"),
    "other-ca": STRANGER.cert_pem.bytes(),
    "both": CLIENT.private_key_and_cert_chain_pem.bytes(),
    "other-both": STRANGER.issue_cert("client.example").private_key_and_cert_chain_pem.bytes(),
    "certificate": CLIENT.cert_chain_pems[0].bytes(),
    "key": CLIENT.private_key_pem.bytes(),
    "locked": LOCKED,
    "password": b"hunter2\n",
}
BOTH = {"caCertificate": "ca", "clientCertificate": "both"}
APART = BOTH | {"clientCertificate": "certificate"}


@pytest.fixture
def bench():
    return Bench(
        MemoryContent(100_000), secrets=SimpleNamespace(get=lambda name: SECRETS[name].decode())
    )


@pytest.fixture
def partner():
    with Listener(demanding_tls(AUTHORITY)) as listener:
        yield listener


@pytest.mark.parametrize("action", ["HttpEgress", "DeltaFiEgress"])
@pytest.mark.parametrize(
    "tls",
    [
        BOTH,
        BOTH | {"caCertificate": "bundle"},
        APART | {"clientKey": "key"},
        APART | {"clientKey": "locked", "clientKeyPassword": "password"},
    ],
)
def test_a_private_authority_and_a_client_certificate(bench, partner, action, tls):
    assert bench.run(action, "x", url=partner.url, **tls) == Egressed()
    assert partner.delivered == [b"x"]


@pytest.mark.parametrize(
    ("tls", "said"),
    [
        ({}, "is not trusted"),
        (BOTH | {"caCertificate": "other-ca"}, "is not trusted"),
        (BOTH | {"caCertificate": "password"}, "holds no PEM certificate"),
        ({"caCertificate": "ca"}, "Check clientCertificate"),
        (BOTH | {"clientCertificate": "other-both"}, "Check clientCertificate"),
        (APART, "and its own key"),
        (APART | {"clientKey": "locked"}, "clientKeyPassword"),
    ],
)
def test_a_fault_of_trust_says_so_and_is_not_passing(bench, partner, tls, said):
    error = bench.error("HttpEgress", "x", url=partner.url, **tls)
    assert said in error.context
    assert (error.passing, partner.requests) == (False, [])


def test_https_to_a_plain_port_is_not_passing(bench, listener):
    error = bench.error("HttpEgress", "x", url=listener.url.replace("http", "https"))
    assert (error.context[:8], error.passing) == ("TLS with", False)


def test_a_refused_certificate_is_heard_while_a_large_body_is_sent(bench, partner):
    error = bench.error("HttpEgress", bytes(20_000_000), url=partner.url, caCertificate="ca")
    assert ("Check clientCertificate" in error.context, error.passing) == (True, False)

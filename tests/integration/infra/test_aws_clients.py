"""The AWS clients over TLS, which the sandbox does not speak."""

from ssl import SSLContext
from threading import Thread

import pytest
from botocore.config import Config
from botocore.exceptions import SSLError
from werkzeug import Response
from werkzeug.serving import make_server, make_ssl_devcert

from infra import aws
from infra.local.isolation import local_environment
from infra.local.sandbox import QuietHandler
from infra.system import in_threads


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Gives a client of a loopback server, which has the certificate `served` for localhost."""
    pair = make_ssl_devcert(str(tmp_path / "served"), host="localhost")
    server = make_server(
        "127.0.0.1", 0, Response("{}"), True, request_handler=QuietHandler, ssl_context=pair
    )
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    make_ssl_devcert(str(tmp_path / "other"), host="localhost")

    def connect(host, trusted):
        for name, value in local_environment({}, f"https://{host}:{server.port}").items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / f"{trusted}.crt"))
        monkeypatch.setattr(aws, "session", aws.session.__wrapped__)
        monkeypatch.setattr(aws, "tls_context", aws.tls_context.__wrapped__)
        return aws.new_client("sqs", Config(retries={"total_max_attempts": 1}))

    yield connect
    server.shutdown()


def test_many_connections_parse_the_trusted_certificates_once(connect, monkeypatch):
    loads, load = [], SSLContext.load_verify_locations
    monkeypatch.setattr(
        SSLContext, "load_verify_locations", lambda *given: loads.append(load(*given))
    )
    client = connect("localhost", trusted="served")

    in_threads(lambda _: client.list_queues(), range(8))

    assert len(loads) == 1


@pytest.mark.parametrize(("host", "trusted"), [("localhost", "other"), ("127.0.0.1", "served")])
def test_a_certificate_from_another_issuer_or_for_another_name_is_refused(connect, host, trusted):
    with pytest.raises(SSLError):
        connect(host, trusted).list_queues()

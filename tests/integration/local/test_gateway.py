"""The local gateway, with a stand-in for the api function."""

import base64

import pytest

from infra.local.gateway import Gateway
from infra.local.runtime import Function, InvocationFailed
from infra.local.template import Template
from tests.support.clock import FakeClock

MEGABYTE = 1024 * 1024


def send(method="POST", target="/graphql", body=b"", invoke=None, **headers):
    """Gives the reply, and the event if one reached the function."""
    events = []

    def record(_function, event):
        events.append(event)
        return {"statusCode": 200}

    lines = {"host": "localhost:8042"} | {k.replace("_", "-"): v for k, v in headers.items()}
    gateway = Gateway(Template("", {}), invoke or record, FakeClock())
    return gateway.request(method, target, lines.items(), body), next(iter(events), None)


@pytest.mark.parametrize(
    ("method", "target", "route", "has_claims"),
    [
        ("POST", "/graphql", "POST /graphql", True),
        ("DELETE", "/api/v2/a/b?c=d", "ANY /api/v2/{proxy+}", True),
        ("GET", "/api/v2/auth", "GET /api/v2/auth", False),
        ("POST", "/api/v2/auth", "ANY /api/v2/{proxy+}", True),
        ("GET", "/console/app.js", "GET /console/{proxy+}", False),
        ("GET", "/", "GET /", False),
    ],
)
def test_only_a_route_with_the_authorizer_has_claims(method, target, route, has_claims):
    _, event = send(method, target)
    assert (event["routeKey"], "authorizer" in event["requestContext"]) == (route, has_claims)


@pytest.mark.parametrize(
    ("headers", "claims"),
    [
        ({}, {"username": "admin", "cognito:groups": "[Admin]"}),
        (
            {"x_user_name": "operator-1", "x_user_permissions": "operator, ingest"},
            {"username": "operator-1", "cognito:groups": "[operator ingest]"},
        ),
        ({"x_user_permissions": ""}, {"username": "admin", "cognito:groups": "[]"}),
    ],
)
def test_user_headers_become_claims(headers, claims):
    assert send(**headers)[1]["requestContext"]["authorizer"]["jwt"]["claims"] == claims


@pytest.mark.parametrize(
    ("media_type", "body", "sent"),
    [
        ("application/json", "é".encode(), "é"),
        ("text/plain", b"\xff", "/w=="),
        ("application/pdf", b"abc", base64.b64encode(b"abc").decode()),
    ],
)
def test_a_body_travels_as_text_or_base64(media_type, body, sent):
    _, event = send(body=body, content_type=media_type)
    assert (event["body"], event["isBase64Encoded"]) == (sent, sent != "é")


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"host": "other.example:8042"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "["}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:8042"}, 200),
        ({"method": "PUT"}, 404),
        ({"target": "/elsewhere"}, 404),
        ({"metadata": "x" * 10_000}, 200),
        ({"metadata": "x" * 10_240}, 431),
        ({"body": bytes(4 * MEGABYTE)}, 200),
        ({"body": bytes(5 * MEGABYTE)}, 413),  # in base64 it is over Lambda's 6 MB
    ],
)
def test_what_the_gateway_refuses_never_reaches_the_function(request_, status):
    reply, event = send(**request_)
    assert (reply.status, event is not None) == (status, status == 200)


def test_a_function_that_fails_is_a_bare_500():
    def crash(_function, _event):
        raise InvocationFailed("secret")

    reply, _ = send(invoke=crash)
    assert (reply.status, reply.json()) == (500, {"message": "Internal Server Error"})


def test_a_result_over_lambdas_limit_fails_the_invocation(monkeypatch):
    properties = {"Handler": "functions.api.handler.handler", "Timeout": 1, "MemorySize": 128}
    function = Function("ApiFunction", properties, FakeClock())
    monkeypatch.setattr(function, "load", lambda: lambda event, _: "x" * event)

    assert len(function(5 * MEGABYTE)) == 5 * MEGABYTE
    with pytest.raises(InvocationFailed, match="over Lambda's limit"):
        function(6 * MEGABYTE)

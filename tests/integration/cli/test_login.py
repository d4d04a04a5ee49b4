"""The issuer and the stack are played in this process. The browser's callback is real."""

import base64
import hashlib
import stat
import time
from pathlib import Path

import click
import httpx
import pytest

from functions.cli import login, sending
from infra.local.template import PROJECT

STACK, ISSUER, S3 = "https://127.0.0.1:1", "https://127.0.0.1:2/pool", "https://127.0.0.1:3"
DID = "00000000-0000-4000-8000-000000000000"


class Cloud:
    def __init__(self):
        self.issued, self.revoked, self.grants = 0, [], []
        self.accepted = None
        self.asked = {}

    def browse(self, address, **answer):
        self.asked = httpx.URL(address).params
        callback = self.asked["redirect_uri"].replace("localhost", "127.0.0.1")
        with httpx.Client(trust_env=False, verify=False) as browser:
            assert browser.get(callback, params={"code": "bad", "state": "é"}).status_code == 400
            browser.get(
                callback, params={"state": self.asked["state"]} | (answer or {"code": "ok"})
            )

    def answer(self, request):
        path = request.url.path
        if path == "/api/v2/auth":
            return reply(issuer=ISSUER, clientId="cli", scopes=["openid", "email"])
        if path == "/pool/.well-known/openid-configuration":
            names = ("authorization", "token", "revocation")
            return reply(**{f"{name}_endpoint": f"{ISSUER}/{name}" for name in names})
        form = httpx.QueryParams(request.content.decode())
        if path == "/pool/token":
            return self.token(form, request.headers.get("Authorization"))
        if path == "/pool/revocation":
            self.revoked.append(form["token"])
            return reply()
        if request.url.port == 3:
            return httpx.Response(200, content=b"from S3")
        if request.headers.get("Authorization") != f"Bearer {self.accepted}":
            return reply(401, message="Unauthorized")
        if path == "/api/v2/content":
            return httpx.Response(303, headers={"Location": f"{S3}/object"})
        if "uploads" in path:
            part = {"offset": 0, "size": 2, "url": f"{S3}/part"}
            return reply(did=DID, committed=False, uploadId=DID, parts=[part])
        flow = {"number": 0, "name": "in", "input": {"contentCount": 1}, "actions": []}
        data = {"bulkJobs": [], "deltaFile": {"flows": [flow]}, "contentPage": [{}]}
        return reply(name="operator", permissions=["Admin"], data=data)

    def token(self, form, basic):
        self.grants.append(grant := form["grant_type"])
        if grant == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
            expected = ("ok", self.asked["code_challenge"], self.asked["redirect_uri"], "cli")
            good = (form["code"], proof, form["redirect_uri"], form["client_id"]) == expected
        elif grant == "refresh_token":
            good = form["refresh_token"] == "refresh" and not self.revoked
        else:
            good = basic == f"Basic {base64.b64encode(b'robot:secret').decode()}"
        if not good:
            return reply(400, error="invalid_grant")
        self.accepted = f"token-{len(self.grants)}"
        more = {"refresh_token": "refresh"} if grant == "authorization_code" else {}
        return reply(access_token=self.accepted, expires_in=3600, **more)


def reply(status=200, **body):
    return httpx.Response(status, json=body)


@pytest.fixture
def cloud(terminal, monkeypatch):
    cloud = Cloud()
    terminal.answer = cloud.answer
    monkeypatch.setenv("DELTAFILES_URL", STACK)
    monkeypatch.setattr(login, "CALLBACK_PORT", 0)
    monkeypatch.setattr("webbrowser.open", cloud.browse)
    return cloud


def stored():
    return list(Path(click.get_app_dir("deltafiles")).glob("tokens/*"))


def an_hour_passes(monkeypatch):
    later = time.time() + 3600
    monkeypatch.setattr("functions.cli.tokens.time.time", lambda: later)


def test_the_callback_is_the_one_that_the_template_registers():
    template = (PROJECT / "template.yaml").read_text()

    assert f"http://localhost:{login.CALLBACK_PORT}/callback" in template


def test_a_browser_sign_in_is_kept_for_the_user_alone(terminal, cloud):
    assert "Run: deltafiles login" in terminal("jobs", status=1).stderr

    result = terminal("login")

    assert result.stdout == f"Signed in to {STACK} as operator: Admin\n"
    assert "token-1" not in result.output
    assert cloud.asked["scope"] == "openid email"
    [path] = stored()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    terminal("jobs", "--url", f"{STACK}/api/v2/graphql")


def test_a_token_is_renewed_when_it_runs_out_or_is_refused(terminal, cloud, monkeypatch):
    terminal("login")
    an_hour_passes(monkeypatch)
    terminal("jobs")
    terminal("jobs")
    cloud.accepted = None
    terminal("jobs")

    assert cloud.grants == ["authorization_code", "refresh_token", "refresh_token"]
    cloud.accepted, cloud.revoked = None, ["by an administrator"]
    assert "Run: deltafiles login" in terminal("jobs", status=1).stderr
    terminal("login")


def test_a_token_goes_only_to_the_url_that_it_was_got_for(terminal, cloud, monkeypatch):
    monkeypatch.setattr(sending, "DIRECT_BYTES", 1)
    terminal("login")

    terminal("ingest", "in", "-", input="up")
    assert terminal("content", DID).stdout == "from S3"
    terminal("jobs", "--url", "https://127.0.0.1:4", status=1)
    terminal("jobs", "--url", STACK.replace("https", "http"), status=1)

    bearers = {
        (r.url.scheme, r.url.port) for r in terminal.requests if "Authorization" in r.headers
    }
    assert bearers == {("https", 1)}
    assert [r.method for r in terminal.requests if r.url.port == 3] == ["PUT", "GET"]


def test_a_program_signs_in_and_renews_with_its_secret(terminal, cloud, monkeypatch):
    assert "DELTAFILES_CLIENT_SECRET" in terminal("login", "--client-id", "robot", status=2).stderr
    monkeypatch.setenv("DELTAFILES_CLIENT_SECRET", "wrong")
    assert "invalid_grant" in terminal("login", "--client-id", "robot", status=1).stderr
    assert stored() == []

    monkeypatch.setenv("DELTAFILES_CLIENT_SECRET", "secret")
    terminal("login", "--client-id", "robot")
    an_hour_passes(monkeypatch)
    terminal("jobs")

    assert cloud.grants == ["client_credentials"] * 3


def test_a_refused_sign_in_gives_the_reason(terminal, cloud, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: cloud.browse(url, error="access_denied"))

    assert "access_denied" in terminal("login", status=1).stderr
    assert stored() == []


def test_an_issuer_without_https_is_never_asked(terminal):
    terminal.answer = lambda request: reply(issuer="http://issuer.invalid", clientId="c", scopes=[])

    assert "needs https" in terminal("login", status=1).stderr
    assert len(terminal.requests) == 1


def test_logout_deletes_and_revokes(terminal, cloud):
    terminal("login")
    terminal("logout")

    assert (stored(), cloud.revoked) == ([], ["refresh"])


def test_a_local_stack_needs_no_sign_in(cli):
    assert cli.json("login")["signedIn"] is False

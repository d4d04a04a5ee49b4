import pytest

from domain.permissions import NAMES


def test_the_local_stack_has_no_issuer(stack):
    assert stack.request("GET", "/api/v2/auth").json()["issuer"] is None


def test_a_deployed_stack_says_where_to_sign_in(stack):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OIDC_ISSUER", "https://issuer.example/pool")
        patch.setenv("OIDC_CLIENT_ID", "console")
        stack.cold_start()
        assert stack.request("GET", "/api/v2/auth").json() == {
            "issuer": "https://issuer.example/pool",
            "clientId": "console",
            "scopes": ["openid", "email", "profile"],
        }


def test_me_lists_what_roles_and_single_grants_add_up_to(stack):
    reply = stack.request("GET", "/api/v2/me", user="feeder", permissions="ingest,FlowView,other")
    assert reply.json() == {
        "id": "feeder",
        "name": "feeder",
        "permissions": ["DeltaFileIngress", "FlowView"],
    }


def test_a_reader_gets_what_the_deltafi_ui_loads_at_start(stack):
    def get(name):
        return stack.request("GET", f"/api/v2/{name}", permissions="read-only").json()

    assert get("config")["title"] == stack.environment["SYSTEM_NAME"]
    assert get("events") == []
    permissions = get("permissions")
    assert {each["name"] for each in permissions} == NAMES
    assert all(each["description"] and each["category"] for each in permissions)

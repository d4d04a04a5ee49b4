import pytest

from infra import aws
from tests.support import flows

SET = "mutation($name: String!, $value: String!) { setSecret(name: $name, value: $value) }"


@pytest.fixture
def used(stack, listener):
    """Gives the value that a sink sends now, or its error."""
    flows.source(stack, "in", "raw")
    egress = flows.action("egress.HttpEgress", url=listener.url, secretHeaders={"Key": "a/token"})
    flows.sink(stack, "out", "raw", egress)

    def used():
        listener.requests.clear()
        did = stack.ingest("in")
        stack.settle()
        if listener.requests:
            return listener.requests[0].headers["Key"]
        return stack.deltafile(did).flows[-1].actions[-1].error_context

    return used


def test_a_secret_is_set_changed_and_removed_at_once_and_never_shown(cli, used, caplog):
    said = cli("secrets", "list").output
    for value in ("hunter2", "hunter{{3}}", "hunter" + "4" * 8000):
        said += cli("secrets", "set", "a/token", input=value + "\n").output
        assert used() == value
    said += cli("secrets", "list").output
    assert [each["name"] for each in cli.json("secrets", "list")] == ["a/token"]
    cli("secrets", "remove", "a/token")
    assert "deltafiles secrets set" in used()
    assert "There is no secret a/token" in cli("secrets", "remove", "a/token", status=1).output
    assert ("There are no secrets" in said, "hunter" in said + caplog.text) == (True, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_value_from_a_file_as_windows_saves_it(cli, used, tmp_path, encoding):
    (file := tmp_path / "token.txt").write_bytes("hunter2\r\n".encode(encoding))
    cli("secrets", "set", "a/token", "--file", file)
    assert used() == "hunter2"


@pytest.mark.parametrize(
    "words",
    [["a", "hunter2"], ["a=hunter2"], ["a", "--value", "hunter2"], ["--value=hunter2", "a"]],
)
def test_a_value_among_the_arguments_is_refused_and_not_repeated(terminal, words):
    said = terminal("secrets", "set", *words, status=2).output
    assert ("shell's history" in said, "hunter2" in said) == (True, False)


def test_what_cannot_be_a_secret_says_why(cli):
    for name, value, said in [
        ("a", "\n", "cannot be empty"),
        ("a", "x" * 100_000, "at most 8,192 bytes"),
        ("a", b"\x30\x82\xff", "Convert a .p12"),
        ("../other", "x", "only letters"),
        ("a b", "x", "only letters"),
    ]:
        assert said in cli("secrets", "set", name, input=value, status=1).output
    assert cli.json("secrets", "list") == []


def test_only_an_admin_sees_or_changes_secrets_and_only_this_stacks(stack):
    aws.client("ssm").put_parameter(Name="/deltafiles/other/a", Value="x", Type="SecureString")
    for query in ("{ secrets { name } }", SET, 'mutation { removeSecret(name: "a") }'):
        assert "Admin" in stack.graphql_error(query, permissions="operator", name="a", value="x")
    assert stack.graphql("{ secrets { name } }") == {"secrets": []}

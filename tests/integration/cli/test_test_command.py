from xml.etree import ElementTree

from infra.local.template import PROJECT
from tests.support import flows

EXAMPLE = PROJECT / "examples/csv"


def test_a_recording_passes_until_a_bad_edit(cli, stack, listener, tmp_path):
    def plan(replacement):
        edit = flows.action("replace.ReplaceText", searchValue="a", replacement=replacement)
        flows.transform(stack, "edit", "raw", "ok", edit)

    flows.source(stack, "in", "raw")
    plan("{{ did }}")
    flows.sink(stack, "out", "ok", listener.url)
    listener.status = 400
    did = stack.ingest("in", b"a\r\nb\x1b", name="<a>.txt")
    stack.settle()
    (tmp_path / "t.yaml").write_bytes(cli("test", "--record", did).stdout_bytes)

    assert [each["status"] for each in cli.json("test", tmp_path)] == ["SUCCESSFUL"]
    assert len(listener.requests) == 1

    plan("x")
    failed = cli("test", tmp_path, "--junit", tmp_path / "out.xml", status=1)

    assert r"actual    'x\r\nb\x1b'" in failed.stdout
    assert "1 of 1 test did not pass" in failed.stderr
    [case] = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert case.get("name") == "in-<a>.txt"
    assert "content of edit/ReplaceText: expected" in case.find("failure").text
    assert "Unable to find test: x" in cli("test", "--name", "x", status=1).stdout


def test_a_mistake_is_found_before_anything_runs(terminal, tmp_path):
    plans = terminal("test", EXAMPLE, status=1)
    assert "sales.yaml: sales: this is a plan or a variable" in plans.stderr
    assert "no YAML or JSON file" in terminal("test", tmp_path, status=1).stderr
    terminal("--url", "http://127.0.0.1:1", "test", tmp_path, "--flows", tmp_path, status=2)

"""A real `deltafiles serve --demo`, over HTTP."""

import json
import os
import random
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

from functions.cli.main import main
from tests.support import flows
from tests.support.listener import Listener
from tests.support.served import Served, eventually

INGRESS = "/api/v2/deltafile/ingress"
TRACE = "name flows { name actions { name state } }"


@pytest.fixture(scope="module")
def decoy():
    """Stands where a user's settings would lead."""
    with Listener() as listening:
        yield listening


@pytest.fixture(scope="module")
def sam_env(tmp_path_factory):
    return tmp_path_factory.mktemp("sam") / "env.json"


@pytest.fixture(scope="module")
def demo(decoy, sam_env):
    settings = ("AWS_ENDPOINT_URL_DYNAMODB", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "http_proxy")
    env = os.environ | dict.fromkeys(settings, decoy.url) | {"AWS_PROFILE": "no-such-profile"}
    with Served("--demo", "--sam-env", sam_env, env=env) as served:
        yield served


def demo_did(demo, name):
    return re.search(rf"{name} +(\S+)", demo.output)[1]


@pytest.mark.parametrize(
    ("name", "stage", "filtered"),
    [
        ("north.csv", "COMPLETE", False),
        ("week-12.zip", "COMPLETE", False),
        ("truncated.csv", "ERROR", False),
        ("delivery-terms.txt", "COMPLETE", False),
        ("price-list.md", "COMPLETE", True),
    ],
)
def test_the_demo_has_files_that_arrive_and_files_that_do_not(demo, name, stage, filtered):
    eventually(lambda: "Try next" in demo.output)
    deltafile = demo.deltafile_at_rest(demo_did(demo, name), "filtered")
    assert deltafile == {"stage": stage, "filtered": filtered}


def test_what_the_demo_suggests_works_as_printed(demo):
    eventually(lambda: "Try next" in demo.output)
    failed = demo_did(demo, "south.csv")
    assert demo.deltafile_at_rest(failed)["stage"] == "ERROR"

    commands = re.findall(r"^    (\S.*)", demo.output.partition("Try next")[2], re.MULTILINE)
    errors, shown, _, sent, queried = (
        subprocess.check_output(command, shell=True, text=True, stdin=subprocess.DEVNULL)
        for command in commands
    )

    assert "warehouse" in errors
    assert "503" in shown
    assert demo.deltafile_at_rest(failed)["stage"] == "COMPLETE"
    assert demo.deltafile_at_rest(sent.split()[0])["stage"] == "COMPLETE"
    assert len(json.loads(queried)["data"]["deltaFiles"]["deltaFiles"]) == 3


def test_files_sent_at_once_reach_a_listener_byte_for_byte(demo, listener):
    flows.source(demo, "in", "raw")
    route = {"topic": "kept", "condition": "metadata['seen'] == 'yes'"}
    mark = flows.action("metadata.ModifyMetadata", addOrModifyMetadata={"seen": "yes"})
    flows.transform(demo, "mark", "raw", [route], mark)
    flows.sink(demo, "out", "kept", listener.url)
    bodies = [random.Random(1).randbytes(3_000_000), *(b"\xff\r\n%d" % n for n in range(11))]

    with ThreadPoolExecutor(6) as pool:
        dids = list(pool.map(lambda body: demo.ingest("in", body, "Årsbok 日本語.pdf"), bodies))
    traces = [demo.deltafile_at_rest(did, TRACE) for did in dids]

    assert sorted(listener.delivered) == sorted(bodies)
    assert {(trace["stage"], trace["name"]) for trace in traces} == {
        ("COMPLETE", "Årsbok 日本語.pdf")
    }
    assert [flow["name"] for flow in traces[0]["flows"]] == ["in", "mark", "out"]


def test_a_notification_links_to_this_stacks_console(demo, listener):
    listener.status_of[b"stuck"] = 503
    demo.graphql(f'mutation {{ setSecret(name: "notification-webhook", value: "{listener.url}") }}')
    flows.source(demo, "early", "late")
    flows.sink(demo, "down", "late", listener.url)
    breaker = 'name: "down", circuitBreaker: {failures: 1, probeSeconds: 60}'
    demo.graphql(f"mutation {{ setDataSinkCircuitBreaker({breaker}) }}")
    demo.ingest("early", b"stuck", "a.txt")

    told = eventually(lambda: [body for body in listener.delivered if b"breaker" in body])
    demo.graphql('mutation { removeSecret(name: "notification-webhook") }')
    assert f"{demo.url}/#/search?pausedAt=DATA_SINK%3Adown" in json.loads(told[0])["text"]


def test_a_chunked_body_arrives_whole(demo):
    headers = {"DataSource": "documents", "Filename": "a", "Content-Type": "text/plain"}
    reply = demo.http.post(INGRESS, headers=headers, content=iter([b"ab", b"cde"]))
    assert demo.deltafile_at_rest(reply.text, "ingressBytes")["ingressBytes"] == 5


def test_a_body_over_the_gateways_limit_is_told_about_uploads(demo):
    reply = demo.request("POST", INGRESS, body=bytes(11 * 2**20))
    assert (reply.status, "upload" in reply.text) == (413, True)


def test_the_environment_for_sam_leads_a_container_to_the_sandbox(demo, sam_env):
    environment = json.loads(sam_env.read_text())["Parameters"]
    endpoint = httpx.URL(environment["AWS_ENDPOINT_URL"])
    assert endpoint.host == "host.docker.internal"

    listing = httpx.get(
        f"http://127.0.0.1:{endpoint.port}/{environment['CONTENT_BUCKET']}",
        headers={"Host": endpoint.netloc.decode()},
        trust_env=False,
    )
    assert "<Key>content/" in listing.text


def test_the_users_profile_endpoints_and_proxy_are_not_used(demo, decoy):
    assert demo.request("GET", "/api/v2/status").status == 200
    assert decoy.requests == []


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(main, ["serve", "--port", str(port)])
    assert (result.exit_code, f"Port {port}: Address already in use" in result.output) == (1, True)


def test_help_imports_no_command():
    script = """import sys, functions.cli.main as cli
cli.main(["--help"], standalone_mode=False)
print(*sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "Run the whole stack" in output
    assert {"botocore", "httpx", "rich", "functions.cli.serve"}.isdisjoint(output.split())

from datetime import timedelta

import pytest

from infra.aws import client
from tests.support import flows
from tests.support.policies import run_passes

UPDATE = "mutation($pairs: [KeyValueInput]!) { changed: updateProperties(updates: $pairs) }"


def update(stack, **values):
    pairs = [{"key": key, "value": value} for key, value in values.items()]
    return stack.graphql(UPDATE, pairs=pairs)["changed"]


@pytest.fixture(autouse=True)
def _flows(stack, listener):
    flows.source(stack, "in", "raw")
    flows.sink(stack, "out", "raw", listener.url)


def test_with_ingress_disabled_a_post_is_refused_and_the_inbox_and_schedules_wait(stack, listener):
    flows.timed(stack, "poll", "other", flows.action("ingress.SmokeTestIngress"), "* * * * * *")
    update(stack, ingressEnabled="False")
    headers = {"DataSource": "in", "Filename": "a", "Content-Type": "text/plain"}
    reply = stack.request("POST", "/api/v2/deltafile/ingress", headers=headers, body="x")
    bucket = stack.template.ref("ContentBucket")
    client("s3").put_object(Bucket=bucket, Key="inbox/in/a.txt", Body=b"dropped")
    stack.run_for(10)
    assert (reply.status, reply.text) == (503, "Ingress disabled for this instance of DeltaFi")
    assert stack.graphql("{ totalCount }") == {"totalCount": 0}

    stack.graphql('mutation { removePropertyOverrides(propertyNames: ["ingressEnabled"]) }')
    stack.run_for(25)
    assert listener.delivered == [b"dropped"]
    assert stack.graphql('{ getTimedDataSource(name: "poll") { lastRun } }') != {
        "getTimedDataSource": {"lastRun": None}
    }


def test_with_egress_disabled_even_queued_data_waits_at_every_sink(stack, listener):
    did = stack.ingest("in")
    update(stack, egressEnabled="false")
    flows.sink(stack, "later", "raw", listener.url)
    stack.ingest("in")
    stack.run_for(5)
    assert listener.requests == []
    assert "egressEnabled" in stack.deltafile(did).flows[1].paused_reason

    update(stack, egressEnabled="true")
    stack.run_for(5)
    assert len(listener.delivered) == 3


def test_the_depth_and_the_messages_of_a_file_follow_their_properties(stack):
    update(stack, maxFlowDepth="2", minimumActionLogSeverity="error")
    flows.transform(stack, "loop", "raw", "raw", flows.action("warning.Warning", message="Hm"))
    did = stack.ingest("in")
    stack.settle()
    file = stack.deltafile(did)
    assert (max(flow.depth for flow in file.flows), file.stage, file.messages) == (2, "ERROR", [])


def test_a_slow_action_leaves_a_warning(stack):
    update(stack, actionExecutionWarning="1s")
    flows.transform(
        stack, "slow", "raw", "x", flows.action("delay.Delay", minDelayMS=2000, maxDelayMS=2000)
    )
    did = stack.ingest("in")
    stack.settle()
    assert [each.source for each in stack.deltafile(did).messages] == ["Delay"]


@pytest.mark.parametrize("keeps", [True, False])
def test_age_off_has_its_days_and_can_keep_unacknowledged_errors(stack, listener, keeps):
    update(stack, ageOffDays="2", ageOffKeepsErrors=str(keeps))
    listener.status_of = {b"bad": 400}
    good, bad = stack.ingest("in"), stack.ingest("in", "bad")
    run_passes(stack, after=timedelta(days=2, minutes=1))
    assert (stack.deltafile(good), bool(stack.deltafile(bad))) == (None, keeps)


@pytest.mark.parametrize(
    ("key", "value", "why"),
    [
        ("ingresEnabled", "false", "Did you mean ingressEnabled?"),
        ("egressEnabled", "no", "takes true or false"),
        ("ageOffDays", "0", "from 1 to 36,500"),
        ("deleteFrequency", "soon", "a duration"),
        ("topBarTextColor", "red; x: y", "a colour"),
        (
            "coreServiceThreads",
            "4",
            "Property coreServiceThreads is disabled and cannot be changed",
        ),
    ],
)
def test_one_bad_update_refuses_them_all(stack, key, value, why):
    pairs = [{"key": "systemName", "value": "new"}, {"key": key, "value": value}]
    assert why in stack.graphql_error(UPDATE, pairs=pairs)
    assert stack.request("GET", "/api/v2/config").json()["title"] == "deltafiles"


def test_clients_read_the_values_the_banner_and_the_links(stack):
    save = "mutation($it: LinkInput!) { saveLink(link: $it) { id } }"
    link = {"name": "Logs", "url": "https://logs.example.com/${did}", "linkType": "DELTAFILE_LINK"}
    values = {
        "systemName": "Prod",
        "securityBannerEnabled": "true",
        "securityBannerText": "Careful",
    }
    assert [update(stack, **values), update(stack, **values)] == [True, False]
    id = stack.graphql(save, it=link)["saveLink"]["id"]

    config = stack.request("GET", "/api/v2/config").json()
    assert (config["title"], config["securityBanner"]["text"]) == ("Prod", "Careful")
    assert config["deltaFileLinks"] == [link | {"id": id, "description": None}]
    assert "already exists" in stack.graphql_error(save, it=link)
    assert "must start with" in stack.graphql_error(save, it=link | {"url": "javascript:${did}"})
    names = stack.graphql('{ __type(name: "DeltaFiProperties") { fields { name } } }')["__type"]
    every = " ".join(each["name"] for each in names["fields"])
    shown = stack.graphql(f"{{ it: getDeltaFiProperties {{ {every} }} }}")["it"]
    assert (shown["systemName"], shown["ageOffDays"], shown["uiUseUTC"]) == ("Prod", 13, True)
    sets = stack.graphql("{ getPropertySets(splitByGroup: true) { id } }")["getPropertySets"]
    assert {"id": "deltafi-common-ingress"} in sets
    assert stack.graphql(f'mutation {{ removeLink(id: "{id}") }}') == {"removeLink": True}

"""Policies for tests, and a look at what retention has left."""

from domain.services.retention import passes
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from infra.aws import client

RESULT = "{ success info errors }"


def load_delete_policies(api, *policies, replace_all=True):
    query = f"""mutation($all: Boolean!, $policies: [TimedDeletePolicyInput!]!) {{
      r: loadDeletePolicies(replaceAll: $all, policies: {{timedPolicies: $policies}}) {RESULT} }}"""
    plain = {"name": "tidy", "enabled": True, "deleteMetadata": False}
    return api.graphql(query, all=replace_all, policies=[plain | each for each in policies])["r"]


def load_resume_policies(api, *policies, replace_all=True):
    query = f"""mutation($all: Boolean!, $policies: [ResumePolicyInput!]!) {{
      r: loadResumePolicies(replaceAll: $all, policies: $policies) {RESULT} }}"""
    return api.graphql(query, all=replace_all, policies=list(policies))["r"]


def start_passes(stack, after=300):
    """As the tick does every five minutes, without the ticks in between."""
    stack.settle()
    stack.clock.advance(after)
    passes.start_all(bulk(wiring()), wiring().configuration.current())


def run_passes(stack, after=300):
    start_passes(stack, after)
    stack.settle()


def stored_objects(stack):
    listing = client("s3").list_objects_v2(Bucket=stack.template.ref("ContentBucket"))
    return [each["Key"] for each in listing.get("Contents", [])]


def loans(stack):
    items = client("dynamodb").scan(TableName=stack.template.ref("StateTable"))["Items"]
    return [item for item in items if item["pk"]["S"].startswith("loans#")]

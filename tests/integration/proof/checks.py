"""What must be true once the system has recovered, whatever befell it.

The checks compare three witnesses: what users were told, what the sinks received, and every version
of every record that was ever stored.
"""

from collections import Counter, defaultdict
from itertools import filterfalse, pairwise
from traceback import format_exception

from msgspec.structs import replace

from domain.services.jobs.worker import LAST_TRY
from infra.aws import client
from infra.content import object_key
from tests.integration.proof import topology
from tests.integration.proof.on_error import check_on_error, is_on_error
from tests.integration.proof.pollers import messages
from tests.integration.proof.recovery import records, scan
from tests.integration.search.naive import assert_index_equals_recount

_SETTLED = ("COMPLETE", "FILTERED", "SPLIT", "JOINED", "RETRIED", "CANCELLED")
# Every other cause, such as content that is gone, is the system's own doing.
_EXPLAINED_CAUSES = {
    "Unsuccessful HTTP POST: 500",
    "Service POST failure",
    "Terminated",
    "No matching subscribers were found",
    "The transform is no longer installed",
    "Failed join",
    "Action did not finish",
    "Flow could not go on",
    "Imported while in flight",
}


def check(world, users):
    audit = _Audit(world, users)
    audit.no_handler_fails_by_itself()
    audit.no_acknowledged_write_is_lost()
    audit.each_version_builds_on_the_last()
    audit.accepted_means_kept()
    audit.each_file_follows_its_route()
    audit.each_child_is_made_once()
    check_on_error(world)
    audit.sinks_have_the_right_bytes()
    audit.only_a_fault_repeats_a_delivery()
    audit.a_pause_holds()
    audit.jobs_account_for_every_file()
    audit.nothing_needed_is_deleted()
    audit.hold_lists_match_the_records()
    assert_index_equals_recount(world, list(audit.kept.values()))


def stored_keys(world, bucket):
    listing = client("s3").list_objects_v2(Bucket=world.template.ref(bucket))
    return {each["Key"] for each in listing.get("Contents", ())}


class _Audit:
    def __init__(self, world, users):
        self.world, self.users = world, users
        self.kept = records(world)
        self.versions = {
            did: [(at, file) for at, file in versions if file.flows]
            for did, versions in world.history.items()
        }
        self.files = {did: versions[-1][1] for did, versions in self.versions.items()}
        """The last version of each, deleted or not."""
        self.replay_dids = {file.replay_did for file in self.files.values()}
        self.egresses = {
            file.derive_id("action", flow.number, "HttpEgress"): (file, flow)
            for file in self.files.values()
            for flow in file.flows
            if flow.name in topology.SINKS
        }
        """By idempotency key."""

    def no_handler_fails_by_itself(self):
        for error in self.world.unexplained_errors():
            raise AssertionError(f"No fault explains: {''.join(format_exception(error))}")
        for queue in ("ParkedQueue", "IndexFailuresQueue", "InboxDeadLetterQueue"):
            assert not messages(self.world.template.ref(queue)), f"{queue} has a message"

    def no_acknowledged_write_is_lost(self):
        for did, file in self.files.items():
            for what, kept in self.users.promises[did]:
                assert kept(file), f"Lost write: the {what} of {did}"
            retried = sum(a.state == "RETRIED" for flow in file.flows for a in flow.actions)
            assert retried >= self.users.resumes[did], f"Lost write: a resume of {did}"
            assert self.users.replays[did] <= {file.replay_did}, f"Lost write: a replay of {did}"
            notes = Counter(each.message for each in file.messages if each.severity == "USER")
            assert set(notes.values()) <= {1}, f"A note was applied twice to {did}"

    def each_version_builds_on_the_last(self):
        for did, versions in self.versions.items():
            for (_, old), (_, new) in pairwise(versions):
                assert new.storage.version > 1, f"{did} was made twice"
                assert new.storage.version == old.storage.version + 1, f"Lost write: on {did}"
                for before, after in zip(old.flows, new.flows, strict=False):
                    for was, now in zip(before.actions, after.actions, strict=False):
                        # An on-error source can be struck off after a resume.
                        owed = [name for name in was.on_error if name in now.on_error]
                        assert was.state not in _SETTLED or replace(was, on_error=owed) == now, (
                            f"{was.name} of {did} recorded a second result: {was}, then {now}"
                        )

    def accepted_means_kept(self):
        sent = defaultdict(list)
        for file in self.files.values():
            if not file.parent_dids:
                sent[file.name].append(file.did)
        for name, did in self.users.accepted.items():
            assert sent[name], f"{name} was accepted, but has no record"
            assert did in (None, *sent[name]), f"{name} was given the wrong did"
        assert all(len(dids) == 1 for dids in sent.values()), f"Taken in twice: {dict(sent)}"

    def each_file_follows_its_route(self):
        for file in filterfalse(is_on_error, self.files.values()):
            joined = file.flows[0].join_action
            route = topology.JOINED_ROUTE if joined else self.users.samples[file.name].route
            passed, route = Counter(flow.name for flow in file.flows), Counter(route)
            whole = file.stage == "COMPLETE"
            assert passed == route if whole else passed <= route, f"{file.did} passed {passed}"
            assert not file.filtered, f"{file.did} was filtered"
            for action in (action for flow in file.flows for action in flow.actions):
                assert action.error_cause in (None, *_EXPLAINED_CAUSES), (
                    f"{file.did}: {action.error_cause}: {action.error_context}"
                )

    def each_child_is_made_once(self):
        made = defaultdict(list)
        for child in filterfalse(is_on_error, self.files.values()):
            if child.did in self.replay_dids:
                original = self.files[child.parent_dids[0]]
                assert original.replay_did == child.did, f"{original.did} was replayed twice"
            else:
                parents = [each.did for each in child.flows[0].contributions] or child.parent_dids
                for did in parents:
                    made[did].append(child)
        for did, file in self.files.items():
            assert not file.replay_did or file.replay_did in self.files, f"No replay of {did}"
            if any(flow.split for flow in file.flows):
                continue  # an error broke off its split, which a resume carries on
            ends = [flow.actions[-1].state for flow in file.flows if flow.actions]
            wanted = ["joined:glue"] * ends.count("JOINED")
            wanted += self.users.samples[file.name].parts if "SPLIT" in ends else []
            names = sorted(child.name for child in made[did])
            assert names == sorted(wanted), f"{did} has the children {names}, not {wanted}"
            listed = (each for each in file.child_dids if not is_on_error(self.files[each]))
            assert sorted(listed) == sorted(child.did for child in made[did])

    def sinks_have_the_right_bytes(self):
        for delivery in self.world.deliveries:
            assert delivery.key in self.egresses, f"No record explains {delivery.body}"
            file, flow = self.egresses[delivery.key]
            parents = [self.files[each.did] for each in file.flows[0].contributions] or [file]
            body = b"".join(self.users.samples[each.name].output for each in parents)
            assert (delivery.sink, delivery.body) == (flow.name, body), f"Wrong bytes: {file.did}"
        delivered = {delivery.key for delivery in self.world.deliveries}
        for key, (file, flow) in self.egresses.items():
            assert key in delivered or not _egressed(flow), f"{file.did} never reached {flow.name}"

    def only_a_fault_repeats_a_delivery(self):
        troubled = [each for each in self.world.invocations if each.faulted or each.repeat]
        excuses = Counter(did for each in troubled for did in each.dids)
        for key, times in Counter(delivery.key for delivery in self.world.deliveries).items():
            file, flow = self.egresses[key]
            terminated = sum(action.error_cause == "Terminated" for action in flow.actions)
            assert times <= 1 + excuses[file.did] + terminated, f"Repeated delivery of {file.did}"
        for delivery in self.world.deliveries:
            file, flow = self.egresses[delivery.key]
            for at, version in self.versions[file.did]:
                done = [each for each in version.flows[flow.number :][:1] if _egressed(each)]
                assert not (done or version.cancelled) or delivery.by.began <= at, (
                    f"Repeated delivery of {file.did}, begun after its record said it was over"
                )

    def a_pause_holds(self):
        for pause in self.users.pauses:
            for delivery in self.world.deliveries:
                during = pause.since < delivery.by.began and delivery.at < (
                    pause.until or self.world.clock.now()
                )
                assert not (during and delivery.sink == pause.sink), f"{pause.sink} ran paused"

    def jobs_account_for_every_file(self):
        for job in self.users.jobs:
            fields = "state selected succeeded failed outcomes { outcomes { did success } }"
            ended = self.world.graphql(f'{{ job: bulkJob(id: "{job.id}") {{ {fields} }} }}')["job"]
            outcomes = {each["did"]: each["success"] for each in ended["outcomes"]["outcomes"]}
            succeeded = {did for did, success in outcomes.items() if success}
            counts = (len(outcomes), len(succeeded), len(outcomes) - len(succeeded))
            complete = ended["state"] == "COMPLETE"
            faults = sum(each.faulted and job.id in each.dids for each in self.world.invocations)
            assert complete or (ended["state"] == "FAILED" and faults >= LAST_TRY), ended
            assert (ended["selected"], ended["succeeded"], ended["failed"]) == counts, ended
            if job.operation == "REPLAY":
                assert all(self.files[did].replay_did for did in succeeded), "Lost write: a replay"
            if job.operation != "NOTE":
                continue
            for did, file in self.files.items():
                noted = job.text in [each.message for each in file.messages]
                owed = (
                    complete and file.data_source == "in" and self.versions[did][0][0] < job.asked
                )
                assert noted or did not in succeeded, f"Lost write: the job's note on {did}"
                assert did in outcomes or not noted, f"The job did not report {did}"
                assert did in outcomes or not (owed and did in self.kept), f"The job missed {did}"

    def nothing_needed_is_deleted(self):
        objects = stored_keys(self.world, "ContentBucket")
        for did, file in self.files.items():
            assert did in self.kept or file.deleting, f"{did} has vanished"
            if did in self.kept and not (file.deleting or file.content_deleted):
                needed = {object_key(segment) for segment in file.segments()}
                assert needed <= objects, f"Content that {did} needs is gone"
            for (_, old), (_, new) in pairwise(self.versions[did]):
                if (new.deleting, new.content_deleted) != (old.deleting, old.content_deleted):
                    assert old.terminal, f"{did} was deleted before it was terminal"
                    assert not old.pinned, f"{did} was deleted though pinned"
        spilled = [key for key in stored_keys(self.world, "SpillBucket") if "deltafiles/" in key]
        left = {key.split("/")[1] for key in spilled} & (self.files.keys() - self.kept.keys())
        assert not left, f"The spills of {left} have outlived their records"

    def hold_lists_match_the_records(self):
        keys = {(item["pk"]["S"], item["sk"]["S"]) for item in scan(self.world, "StateTable")}
        listed = {(pk, sk) for file in self.kept.values() for _, pk, sk in file.storage.holds}
        assert {key for key in keys if key[0].startswith("hold#")} == listed


def _egressed(flow):
    return any(action.state == "COMPLETE" for action in flow.actions)

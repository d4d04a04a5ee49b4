"""Resume and delete policies."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from domain.configuration import edit_policies
from domain.configuration.configuration import Configuration
from domain.configuration.policies import ResumePolicy, TimedDeletePolicy
from domain.errors import Refused, TryLater
from domain.services import resume_policies
from domain.services.retention import passes
from functions.api.binding import field, mutation, query
from functions.api.call import Call
from functions.api.results import Result, reported, result
from functions.wiring.bulk import bulk

T = TypeVar("T")
Input = dict[str, Any]

_TIME_FOR_A_PAGE = timedelta(seconds=5)


@query("getAllResumePolicies")
def get_all_resume_policies(call: Call) -> list[ResumePolicy]:
    return sorted(call.wiring.configuration.current().resume_policies, key=lambda p: -p.priority)


@query("getResumePolicy")
def get_resume_policy(call: Call, id: str) -> ResumePolicy | None:
    return next((policy for policy in get_all_resume_policies(call) if policy.id == id), None)


@mutation("loadResumePolicies")
def load_resume_policies(call: Call, replace_all: bool, policies: list[Input]) -> list[Result]:
    refusals = call.wiring.configuration.change(
        lambda c: edit_policies.load_resume_policies(
            c.resume_policies, policies, replace_all=replace_all
        )
    )
    return [result(error=refusal) for refusal in refusals]


@mutation("updateResumePolicy")
@reported
def update_resume_policy(call: Call, resume_policy: Input) -> None:
    def apply(configuration: Configuration) -> None:
        edit_policies.find(configuration.resume_policies, resume_policy.get("id"))
        edit_policies.put(configuration.resume_policies, edit_policies.resume_policy(resume_policy))

    call.wiring.configuration.change(apply)


@mutation("removeResumePolicy")
def remove_resume_policy(call: Call, id: str) -> bool:
    return call.wiring.configuration.change(lambda c: edit_policies.remove(c.resume_policies, id))


@query("resumePolicyDryRun")
@reported
def resume_policy_dry_run(call: Call, resume_policy_input: Input) -> list[str]:
    policy, until = (
        edit_policies.resume_policy(resume_policy_input),
        call.deadline - _TIME_FOR_A_PAGE,
    )
    tally = resume_policies.dry_run(bulk(call.wiring), policy, until)
    info = [f"The policy would resume {_files(tally.files[resume_policies.COVERED])}"]
    if exhausted := tally.files[resume_policies.EXHAUSTED]:
        info.append(f"It also matches {_files(exhausted)} with no attempts left")
    if tally.cursor:
        info.append(
            "Only the oldest errors were counted, so there may be more. "
            "Give a dataSource or an errorSubstring to count fewer."
        )
    return info


@mutation("applyResumePolicies")
@reported
def apply_resume_policies(call: Call, names: list[str]) -> list[str]:
    ids = {policy.name: policy.id for policy in get_all_resume_policies(call)}
    if not names:
        raise Refused("Name at least one resume policy")
    if unknown := [name for name in names if name not in ids]:
        raise Refused(f"Resume policy not found: {', '.join(unknown)}")
    chosen = {name: ids[name] for name in names}
    until = call.deadline - _TIME_FOR_A_PAGE
    tally = resume_policies.apply(bulk(call.wiring), list(chosen.values()), until)
    info = [f"Applied {name} to {_files(tally.files[name])}" for name in chosen]
    if tally.cursor:
        info.append("There are more errors, which are being scheduled in the background")
    return info


@query("getDeletePolicies")
def get_delete_policies(call: Call) -> list[TimedDeletePolicy]:
    return call.wiring.configuration.current().delete_policies


@query("exportDeletePolicies")
def export_delete_policies(call: Call) -> dict[str, list[TimedDeletePolicy]]:
    return {"timed_policies": get_delete_policies(call)}


@field("DeletePolicy", "__typename")
def delete_policy_type(_: TimedDeletePolicy) -> str:
    return "TimedDeletePolicy"


@mutation("loadDeletePolicies")
@reported
def load_delete_policies(call: Call, replace_all: bool, policies: Input) -> None:
    given = policies["timedPolicies"]
    _change_and_start(
        call,
        lambda c: edit_policies.load_delete_policies(
            c.delete_policies, given, replace_all=replace_all
        ),
    )


@mutation("updateTimedDeletePolicy")
@reported
def update_timed_delete_policy(call: Call, policy_update: Input) -> None:
    def apply(configuration: Configuration) -> None:
        edit_policies.find(configuration.delete_policies, policy_update.get("id"))
        edit_policies.put(configuration.delete_policies, edit_policies.delete_policy(policy_update))

    _change_and_start(call, apply)


@mutation("enablePolicy")
def enable_policy(call: Call, id: str, enabled: bool) -> bool:
    def apply(configuration: Configuration) -> bool:
        for policy in configuration.delete_policies:
            if policy.id == id and policy.enabled != enabled:
                policy.enabled = enabled
                return True
        return False

    return _change_and_start(call, apply)


@mutation("removeDeletePolicy")
def remove_delete_policy(call: Call, id: str) -> bool:
    return call.wiring.configuration.change(lambda c: edit_policies.remove(c.delete_policies, id))


def _change_and_start(call: Call, apply: Callable[[Configuration], T]) -> T:
    answer = call.wiring.configuration.change(apply)
    with suppress(TryLater):  # the change holds, and the tick will start them
        passes.start_policies(bulk(call.wiring))
    return answer


def _files(count: int) -> str:
    return f"{count} DeltaFile" if count == 1 else f"{count} DeltaFiles"

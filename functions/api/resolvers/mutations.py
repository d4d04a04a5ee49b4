"""DeltaFi's mutations of DeltaFiles: each is an operation, a way to choose files and a reply."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from domain.engine.annotate import annotate_one
from domain.model.deltafile import DeltaFileStage
from domain.model.flow import FlowType
from domain.rules.operations import Change, Operation
from domain.search.filters import DeltaFilesFilter, FlowFilter
from domain.services.jobs.job import Job, JobState, Outcome
from domain.services.jobs.requests import Request
from domain.values import parse
from functions.api import changes
from functions.api.binding import mutation
from functions.api.call import Call

_ERRORS_LIMIT = 1000
_TERMINATE_LIMIT = 5000

Shape = Callable[[Outcome], object]
Reply = Callable[[Call, Job], object]


def _as_it_is(outcome: Outcome) -> object:
    return outcome


def _child(outcome: Outcome) -> object:
    return Outcome(did=outcome.replay_did or outcome.did, error=outcome.error)


def _result(outcome: Outcome) -> object:
    errors = [] if outcome.success else [outcome.error]
    return {"success": outcome.success, "info": [], "errors": errors}


def _each(shape: Shape) -> Reply:
    return lambda call, job: [shape(outcome) for outcome in changes.results(call, job)]


def _true(call: Call, job: Job) -> bool:
    changes.report_failures(call, job)
    return True


def _run(call: Call, change: Change, filter: DeltaFilesFilter, limit: int | None) -> Job:
    return changes.run(call, Request(change=change, filter=filter, limit=limit, repeated=True))


def _by_dids(operation: Operation, shape: Shape = _as_it_is) -> Callable[..., object]:
    def resolve(call: Call, dids: list[str], **arguments: Any) -> object:
        outcomes = changes.change_dids(call, changes.change_of(call, operation, **arguments), dids)
        if operation in (Operation.PIN, Operation.UNPIN):
            # Their results have no did, so a client pairs them with its list by position.
            known = {outcome.did: outcome for outcome in outcomes}
            waiting = "is still waiting for its bulk job"
            outcomes = [
                known.get(did) or Outcome(did=did, error=f"DeltaFile with did {did} {waiting}")
                for did in dids
            ]
        return [shape(outcome) for outcome in outcomes]

    return resolve


def _matching(operation: Operation, reply: Reply = changes.results) -> Callable[..., object]:
    def resolve(
        call: Call, filter: dict[str, Any], limit: int | None = None, **arguments: Any
    ) -> object:
        change = changes.change_of(call, operation, **arguments)
        return reply(call, _run(call, change, parse(filter, DeltaFilesFilter), limit))

    return resolve


def _errors(operation: Operation, reply: Reply = changes.results) -> Callable[..., object]:
    """The errors in one flow, or with exactly one cause."""

    def resolve(
        call: Call,
        flow_type: str | None = None,
        flow_name: str = "",
        name: str = "",
        error_cause: str | None = None,
        include_acknowledged: bool = operation is not Operation.RESUME,
        modified_after: datetime | None = None,
        modified_before: datetime | None = None,
        limit: int = _ERRORS_LIMIT,
        **arguments: Any,
    ) -> object:
        flow = FlowFilter(type=FlowType(flow_type), name=flow_name or name) if flow_type else None
        filter = DeltaFilesFilter(
            stage=DeltaFileStage.ERROR,
            content_deleted=False,
            error_flow=flow,
            exact_error_cause=error_cause,
            error_acknowledged=None if include_acknowledged else False,
            modified_after=modified_after,
            modified_before=modified_before,
        )
        change = changes.change_of(call, operation, **arguments)
        return reply(call, _run(call, change, filter, limit))

    return resolve


mutation("resume")(_by_dids(Operation.RESUME))
mutation("resumeMatching")(_matching(Operation.RESUME))
mutation("resumeByFlow", "resumeByErrorCause")(_errors(Operation.RESUME))

mutation("replay")(_by_dids(Operation.REPLAY, _child))
mutation("replayMatching")(_matching(Operation.REPLAY, _each(_child)))
mutation("replayErrorsByFlow", "replayErrorsByMessage")(_errors(Operation.REPLAY, _each(_child)))

mutation("acknowledge")(_by_dids(Operation.ACKNOWLEDGE))
mutation("acknowledgeMatching")(_matching(Operation.ACKNOWLEDGE))
mutation("acknowledgeByFlow", "acknowledgeByMessage")(_errors(Operation.ACKNOWLEDGE))

mutation("replayAndAcknowledge")(_by_dids(Operation.REPLAY_AND_ACKNOWLEDGE))
mutation("replayAndAcknowledgeMatching")(_matching(Operation.REPLAY_AND_ACKNOWLEDGE))
mutation("replayAndAcknowledgeErrorsByFlow", "replayAndAcknowledgeErrorsByMessage")(
    _errors(Operation.REPLAY_AND_ACKNOWLEDGE)
)

mutation("cancel")(_by_dids(Operation.CANCEL))
mutation("cancelMatching")(_matching(Operation.CANCEL))

mutation("annotateMatching")(_matching(Operation.ANNOTATE, _true))
mutation("annotateByFlow", "annotateByMessage")(_errors(Operation.ANNOTATE, changes.count_changed))

mutation("userNote")(_by_dids(Operation.NOTE, _result))
mutation("userNoteMatching")(_matching(Operation.NOTE, _each(_result)))

mutation("pin")(_by_dids(Operation.PIN, _result))
mutation("unpin")(_by_dids(Operation.UNPIN, _result))
mutation("pinMatching")(_matching(Operation.PIN))
mutation("unpinMatching")(_matching(Operation.UNPIN))


@mutation("addAnnotations")
def add_annotations(call: Call, did: str, **arguments: Any) -> bool:
    change = changes.change_of(call, Operation.ANNOTATE, **arguments)
    annotate_one(call.wiring, did, change.annotations, allow_overwrites=change.allow_overwrites)
    return True


@mutation("terminateAllWithError")
def terminate_all_with_error(
    call: Call, created_before: datetime | None = None, max_count: int = 0, **arguments: Any
) -> dict[str, object]:
    change = changes.change_of(call, Operation.TERMINATE, **arguments)
    limit = max_count if max_count > 0 else _TERMINATE_LIMIT
    job = _run(call, change, DeltaFilesFilter(created_before=created_before), limit)
    left = changes.report_failures(call, job) or job.has_more or job.state is not JobState.COMPLETE
    return {"count": job.succeeded, "has_more": left}

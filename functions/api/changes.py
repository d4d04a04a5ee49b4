"""Turns a mutation's arguments into a change, makes it, and says so if the answer is partial."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from domain.rules.operations import Change, Operation
from domain.rules.resume import ResumeMetadata
from domain.search.filters import DeltaFilesFilter
from domain.services.jobs import control
from domain.services.jobs.change_files import NO_LONGER_MATCHES, apply_to_each
from domain.services.jobs.job import CHUNK_FILES, Job, JobState, Outcome
from domain.services.jobs.outcomes import page_of_outcomes
from domain.services.jobs.requests import Request
from functions.api.call import Call
from functions.observability import logger
from functions.wiring.bulk import bulk

MOST_RESULTS = 20_000
_TIME_FOR_RESULTS = timedelta(seconds=2)

Pairs = Iterable[Mapping[str, Any] | None]


def change_of(
    call: Call,
    operation: Operation,
    *,
    resume_metadata: Iterable[Mapping[str, Any] | None] = (),
    replace_source_metadata: Pairs = (),
    remove_source_metadata: Iterable[str | None] = (),
    annotations: Pairs = (),
    **plain: Any,
) -> Change:
    edits = [
        ResumeMetadata(
            flow=edit.get("flow"),
            action=edit.get("action"),
            metadata=_as_dict(edit.get("metadata") or ()),
            delete_metadata_keys=edit.get("deleteMetadataKeys") or [],
        )
        for edit in resume_metadata
        if edit is not None
    ]
    return Change(
        operation=operation,
        user=call.caller.name,
        resume_metadata=edits,
        replace_source_metadata=_as_dict(replace_source_metadata),
        remove_source_metadata=[key for key in remove_source_metadata if key is not None],
        annotations=_as_dict(annotations),
        **plain,
    )


def change_dids(call: Call, change: Change, dids: list[str]) -> list[Outcome]:
    """In the order given, with duplicates collapsed. A long list becomes a job."""
    distinct = list(dict.fromkeys(dids))
    if len(distinct) > CHUNK_FILES:
        request = Request(change=change, filter=DeltaFilesFilter(dids=distinct), every_did=True)
        return results(call, run(call, request))
    change.check()
    return apply_to_each(bulk(call.wiring), change, distinct)


def start(call: Call, request: Request, key: str | None = None) -> Job:
    return logged(control.start(bulk(call.wiring), call.caller, request, key))


def logged(job: Job) -> Job:
    """The request id ties this line to the mutation's audit line."""
    logger.info("bulk job started", job=job.id)
    return job


def run(call: Call, request: Request) -> Job:
    """Start a job, and wait for it as long as the gateway allows."""
    job = control.wait(bulk(call.wiring), start(call, request), call.deadline - _TIME_FOR_RESULTS)
    call.extensions.setdefault("bulkJobs", []).append({"id": job.id, "hasMore": job.has_more})
    if job.state is JobState.RUNNING:
        _partial(call, job, "is still running, and goes on. These are its results so far")
    elif job.state is not JobState.COMPLETE:
        _partial(call, job, f"ended {job.state}, so these results are partial", job.error)
    return job


def results(call: Call, job: Job) -> list[Outcome]:
    until = max(call.deadline, call.wiring.clock.now() + _TIME_FOR_RESULTS / 2)
    page = page_of_outcomes(bulk(call.wiring), job, limit=MOST_RESULTS, until=until)
    if page.next_cursor:
        what = f"has more results than these {len(page.outcomes):,}"
        _partial(call, job, what, nextCursor=page.next_cursor)
    return page.outcomes


def count_changed(call: Call, job: Job) -> int:
    report_failures(call, job)
    return job.succeeded


def report_failures(call: Call, job: Job) -> bool:
    """For a reply that has no place for them. A file that no longer matches needs nothing."""
    failures = page_of_outcomes(
        bulk(call.wiring), job, success=False, limit=MOST_RESULTS, until=call.deadline
    )
    errors = (each.error or "" for each in failures.outcomes)
    if first := next((error for error in errors if not error.endswith(NO_LONGER_MATCHES)), None):
        _partial(call, job, f"could not change {job.failed:,} of its DeltaFiles", first)
    return bool(first)


def _partial(call: Call, job: Job, what: str, detail: str | None = None, **more: str) -> None:
    message = f'Bulk job {job.id} {what}: see bulkJob(id: "{job.id}"). {detail or ""}'
    extensions = {"code": "INCOMPLETE", "jobId": job.id, **more}
    call.errors.append({"message": message.rstrip(), "extensions": extensions})


def _as_dict(pairs: Pairs) -> dict[str, str]:
    return {pair["key"]: pair.get("value") or "" for pair in pairs if pair}

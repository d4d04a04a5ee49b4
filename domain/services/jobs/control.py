"""Starts, stops and retries bulk jobs, and restarts one that has gone quiet."""

from contextlib import suppress
from datetime import datetime, timedelta
from secrets import token_urlsafe
from uuid import NAMESPACE_URL, uuid4, uuid5

from msgspec.structs import replace

from domain.errors import NotFound, Refused, TryLater
from domain.permissions import Caller
from domain.retry import until_won
from domain.services.jobs.job import Job, Selector
from domain.services.jobs.progress import change_job, load_job, send
from domain.services.jobs.requests import Request, Scope
from domain.services.ports import Bulk

_WIND_DOWN = timedelta(seconds=5)
_QUIET = timedelta(minutes=1)
"""Then a job's messages are sent again. Each restart doubles it."""
_MOST_RESTARTS = 5
_LONGEST_RUN = timedelta(days=14)


def cut_off(bulk: Bulk) -> datetime:
    """A time later than all that has happened, and no later than anything still to come."""
    bulk.engine.clock.sleep(0.001)
    return bulk.now()


def start(
    bulk: Bulk, caller: Caller, request: Request, key: str | None = None, tag: str | None = None
) -> Job:
    caller.require(*request.change.operation.kind.permissions)
    request.check()
    id = str(uuid5(NAMESPACE_URL, repr((caller.id, key))) if key else uuid4())
    now = cut_off(bulk)
    new = Job(
        id=id,
        tag=tag or token_urlsafe(6),
        rate=request.rate_per_second,
        created=now,
        modified=now,
        next_due=now,
        selector=None if Scope(request, now).contradictory else Selector(due=now),
    )
    new.advance(now)

    def create() -> Job:
        if known := bulk.jobs.get(id):
            return known
        bulk.jobs.create(new, request)
        return new

    job = until_won(bulk.engine.clock, create)
    if (job.tag, job.created) == (new.tag, new.created):
        # The job is stored, so `watch` sends what is lost.
        with suppress(TryLater):
            send(bulk, job.messages())
    elif bulk.jobs.request(id) != request:
        raise Refused(
            f"That idempotency key started job {id}, with another input. Use a new key.", jobId=id
        )
    return job


def wait(bulk: Bulk, job: Job, until: datetime) -> Job:
    """The job as it stands when it has finished, or at `until`."""

    def finished() -> datetime | None:
        nonlocal job
        # The caller must get the job's id, whatever fails now.
        with suppress(TryLater):
            job = load_job(bulk, job.id)
        return job.finished

    bulk.wait_for(finished, until)
    return job


def cancel(bulk: Bulk, caller: Caller, id: str, until: datetime) -> Job:
    """It waits a little for the chunks in hand, so that the counts it gives are usually final."""
    load_job(bulk, id)
    caller.require(*bulk.jobs.request(id).change.operation.kind.permissions)
    return wait(bulk, change_job(bulk, id, Job.cancel), min(until, bulk.now() + _WIND_DOWN))


def retry(bulk: Bulk, caller: Caller, id: str) -> Job:
    job, request = load_job(bulk, id), bulk.jobs.request(id)
    caller.require(*request.change.operation.kind.permissions)
    if not job.finished:
        raise Refused(f"Bulk job {id} has not finished. Wait for it, or cancel it, then retry.")
    again = replace(request, change=replace(request.change, user=caller.name), retry_of=id)
    # With the same tag, a write that landed although it was reported failed is not made twice.
    return start(bulk, caller, again, tag=job.tag)


def watch(bulk: Bulk) -> None:
    for id in bulk.jobs.unfinished():
        with suppress(NotFound):
            _restart_if_quiet(bulk, id)


def _restart_if_quiet(bulk: Bulk, id: str) -> None:
    restarted = False

    def restart(job: Job) -> None:
        nonlocal restarted
        now = bulk.now()
        last_sign = max([job.modified, *job.messages().values()])
        restarted = False
        if now - job.created > _LONGEST_RUN:
            why = f"It ran for the limit of {_LONGEST_RUN.days} days"
            job.abandon(f"{why}. Start a new job for the rest.", now)
        elif not job.finished and now - last_sign > _QUIET * 2**job.restarts:
            if restarted := job.restarts < _MOST_RESTARTS:
                job.restarts += 1
            else:
                why = "No worker moved it for an hour (see the bulk function's log)"
                job.abandon(f"{why}. Start a new job for the rest.", now)

    job = change_job(bulk, id, restart)
    if restarted:
        send(bulk, job.messages())

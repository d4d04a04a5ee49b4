"""Bulk jobs in the state table. Every item of a job expires with it.

| pk                   | sk           | holds                                       |
| job#ID               | job, request | its progress; what was asked, written once  |
| job#ID#BLOCK         | chunk number | up to 100 dids, and later their outcomes    |
| jobs                 | created#ID   | its place in the list, and its state        |
| jobs#unfinished      | ID           | for the tick to watch                       |
"""

import sys
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from typing import Any

from msgspec.structs import replace
from pynamodb.attributes import (
    BooleanAttribute,
    NumberAttribute,
    TTLAttribute,
    UnicodeAttribute,
    UTCDateTimeAttribute,
)
from pynamodb.transactions import TransactWrite

from domain.errors import Conflict, NotFound, TooLarge, TryLater
from domain.model.deltafile import UNSAVED, Storage
from domain.ports import Clock
from domain.services.jobs.job import Chunk, Job, JobState
from domain.services.jobs.requests import Request
from infra.documents import Bodies, Document
from infra.tables import StateItem, aws_errors, transaction

_REQUEST_BYTES = 300_000
CHUNKS_IN_A_BLOCK = 256
_CHUNKS_READ_AT_ONCE = 32
_LEASE = timedelta(minutes=2)
_LISTED, _UNFINISHED = "jobs", "jobs#unfinished"
# Nothing spills: an object in S3 would outlive the item that expires.
_BODIES = Bodies("", spill_above=sys.maxsize)


class JobItem(StateItem, Document):
    expires = TTLAttribute()
    version = NumberAttribute(null=True)


class ChunkItem(StateItem, Document):
    expires = TTLAttribute()
    claimed = UTCDateTimeAttribute(null=True)
    done = BooleanAttribute(null=True)


class ListedItem(StateItem):
    expires = TTLAttribute()
    state = UnicodeAttribute()


class DynamoJobStore:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    @aws_errors()
    def create(self, job: Job, request: Request) -> None:
        asked = JobItem(f"job#{job.id}", "request", **_packed(request, job))
        if len(asked.body) > _REQUEST_BYTES:
            raise TooLarge(
                f"The filter and arguments take {len(asked.body):,} bytes compressed; "
                f"a job holds at most {_REQUEST_BYTES:,}"
            )
        # Two requests with one idempotency key: one makes the job, and the other reads it.
        free = JobItem.version.does_not_exist() | (JobItem.expires <= self._clock.now())
        with transaction() as writes:
            writes.save(_job_item(job), free)
            writes.save(asked)
            _list(writes, job)

    def get(self, id: str) -> Job | None:
        item = _read(id, "job")
        # DynamoDB removes expired items late and one by one, which would leave parts of a job.
        if item is None or item.expires <= self._clock.now():
            return None
        job = _BODIES.unpack(item, Job)
        job.storage = Storage(version=int(item.version), writes=item.writes)
        return job

    def request(self, id: str) -> Request:
        item = _read(id, "request")
        if item is None:
            raise NotFound(f"Bulk job {id} not found.")
        return _BODIES.unpack(item, Request)

    def save(self, job: Job, new_chunks: Sequence[Chunk]) -> None:
        item = _job_item(job)
        # The selector, workers and an operator all change a job: the loser re-applies.
        unchanged = JobItem.version == job.storage.version
        try:
            with aws_errors():
                if job.state is JobState.RUNNING and not new_chunks:
                    item.save(unchanged)
                    return
                with transaction() as writes:
                    writes.save(item, unchanged)
                    for chunk in new_chunks:
                        writes.save(_chunk_item(job, chunk))
                    if job.state is not JobState.RUNNING:
                        _list(writes, job)
        except (Conflict, TryLater):
            # If the reply was lost, the retry fails against this very write.
            stored = _read(job.id, "job")
            if not (stored and stored.includes(item)):
                raise

    @aws_errors()
    def newest(self, state: JobState | None, limit: int, after: Job | None) -> list[str]:
        kept = ListedItem.expires > self._clock.now()
        items = ListedItem.query(
            _LISTED,
            ListedItem.sk < _place(after) if after else None,
            kept & (ListedItem.state == state.value) if state else kept,
            consistent_read=True,
            scan_index_forward=False,
            limit=limit,
            page_size=1000 if state else limit,
        )
        return [item.sk.partition("#")[2] for item in items]

    @aws_errors()
    def unfinished(self) -> list[str]:
        return [item.sk for item in ListedItem.query(_UNFINISHED, consistent_read=True)]

    def chunks(self, job: Job, numbers: range) -> Iterator[Chunk]:
        keys = (_chunk_key(job, number) for number in numbers)
        for pk, block in groupby(keys, key=lambda key: key[0]):
            sks = [sk for _, sk in block]
            wanted = ChunkItem.sk.between(sks[0], sks[-1])
            with aws_errors():
                for item in ChunkItem.query(
                    pk, wanted, consistent_read=True, page_size=_CHUNKS_READ_AT_ONCE
                ):
                    yield _BODIES.unpack(item, Chunk)

    def claim(self, job: Job, number: int, *, force: bool) -> Chunk | None:
        item, now = ChunkItem(*_chunk_key(job, number)), self._clock.now()
        # One message is delivered twice at once: one worker takes the chunk, and the other leaves.
        free = ChunkItem.claimed.does_not_exist() | (ChunkItem.claimed <= now - _LEASE)
        try:
            with aws_errors():
                item.update([ChunkItem.claimed.set(now)], None if force else free)
        except Conflict:
            return None
        return _BODIES.unpack(item, Chunk)

    def record(self, job: Job, chunk: Chunk) -> Chunk:
        try:
            # A worker outlived its claim: the first outcomes stand, since they may be counted.
            with aws_errors():
                _chunk_item(job, chunk).save(ChunkItem.done.does_not_exist())
        except Conflict:
            stored = next(self.chunks(job, range(chunk.number, chunk.number + 1)))
            if stored.outcomes is None:  # it only met a repeated selector's transaction
                raise
            return stored
        return chunk


def _packed(value: object, job: Job, earlier_writes: bytes = b"") -> dict[str, Any]:
    return _BODIES.pack(value, "", earlier_writes) | {"expires": job.expires}


def _job_item(job: Job) -> JobItem:
    packed = _packed(replace(job, storage=UNSAVED), job, job.storage.writes)
    return JobItem(f"job#{job.id}", "job", version=job.storage.version + 1, **packed)


def _chunk_key(job: Job, number: int) -> tuple[str, str]:
    return f"job#{job.id}#{number // CHUNKS_IN_A_BLOCK}", f"{number:09}"


def _chunk_item(job: Job, chunk: Chunk) -> ChunkItem:
    done = None if chunk.outcomes is None else True
    return ChunkItem(*_chunk_key(job, chunk.number), done=done, **_packed(chunk, job))


def _place(job: Job) -> str:
    return f"{round(job.created.timestamp() * 1000):015}#{job.id}"


def _list(writes: TransactWrite, job: Job) -> None:
    writes.save(ListedItem(_LISTED, _place(job), state=job.state.value, expires=job.expires))
    watched = ListedItem(_UNFINISHED, job.id, state=job.state.value, expires=job.expires)
    if job.finished:
        writes.delete(watched)
    else:
        writes.save(watched)


@aws_errors()
def _read(id: str, part: str) -> JobItem | None:
    try:
        return JobItem.get(f"job#{id}", part, consistent_read=True)
    except JobItem.DoesNotExist:
        return None

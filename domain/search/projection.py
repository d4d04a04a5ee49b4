"""Brings the index into line with the records that a batch of changes names.

The marker and the counters move first, together, and the postings follow. So a batch that comes
again finds a marker that is not behind it, which is the sign to read the record and post afresh.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from domain.configuration.configuration import Generation
from domain.engine.ports import DeltaFileReader
from domain.model.deltafile import DeltaFile
from domain.model.shards import shard_of
from domain.ports import Clock, Parallel
from domain.retry import until_won
from domain.search.counts import Tally, difference, tally_of
from domain.search.facts import millis
from domain.search.ports import IndexWriter, Marker, Step
from domain.search.terms import Posting, postings_of

_FILES_AT_ONCE = 50
# With its marker, a step must fit a transaction of 100 items.
_COUNTERS_IN_A_STEP = 90


@dataclass(frozen=True)
class Write:
    """All that one batch says about one DeltaFile."""

    lowest_version: int
    file: DeltaFile | None
    """Its latest version. None if the batch holds a deletion."""

    def follows(self, marker: Marker | None) -> bool:
        if self.file is None or marker is None:
            return self.file is not None
        same_file = marker.created == millis(self.file.created)
        return same_file and 0 < marker.version < self.lowest_version


@dataclass(frozen=True)
class Projector:
    writer: IndexWriter
    records: DeltaFileReader
    clock: Clock
    parallel: Parallel

    def project(self, generation: Generation, changes: Mapping[str, Write]) -> None:
        by_shard = defaultdict(list)
        for did in changes:
            by_shard[shard_of(did, generation.shards)].append(did)

        def project_shard(shard: int) -> None:
            dids = by_shard[shard]
            for start in range(0, len(dids), _FILES_AT_ONCE):
                some = {did: changes[did] for did in dids[start : start + _FILES_AT_ONCE]}
                until_won(self.clock, partial(self._attempt, generation, shard, some))

        self.parallel(project_shard, by_shard)

    def _attempt(self, generation: Generation, shard: int, changes: Mapping[str, Write]) -> None:
        markers = self.writer.markers(generation, changes)
        doubted = {did for did, change in changes.items() if not change.follows(markers.get(did))}
        current = self.records.get_many(sorted(doubted))
        steps: list[Step] = []
        rows: dict[tuple[str, Posting], bytes] = {}
        leaving: list[tuple[str, Posting]] = []
        for did, change in changes.items():
            file = current.get(did) if did in doubted else change.file
            old = markers.get(did, Marker())
            postings = postings_of(file) if file else {}
            posted = {*old.postings, *(old.leaving if did in doubted else ())}
            new = Marker(
                created=millis(file.created) if file else 0,
                version=file.storage.version if file else 0,
                postings=list(postings),
                leaving=sorted(posted - postings.keys()),
            )
            steps += _steps(did, old, new, tally_of(file) if file else Tally())
            rows |= {
                (did, posting): row
                for posting, row in postings.items()
                if row or did in doubted or posting not in posted
            }
            leaving += [(did, posting) for posting in new.leaving]
        self.writer.commit(generation, shard, steps)
        # In this order, a file that moves between lanes is never in neither.
        self.writer.post(generation, rows)
        self.writer.unpost(generation, leaving)


def _steps(did: str, old: Marker, new: Marker, tally: Tally) -> Iterator[Step]:
    """One step, unless the file changes more counters than a transaction holds."""
    changes = difference(old.counts, tally.counts)
    keys = list(changes)
    counts, revision = old.counts, old.revision
    for start in range(0, len(keys) or 1, _COUNTERS_IN_A_STEP):
        some = {key: changes[key] for key in keys[start : start + _COUNTERS_IN_A_STEP]}
        counts = {key: amounts for key, amounts in counts.items() if key not in some}
        counts |= {key: tally.counts[key] for key in some if key in tally.counts}
        revision += 1
        labels = {key: tally.labels[key] for key in some if key in tally.labels}
        yield Step(did, replace(new, revision=revision, counts=counts), some, labels)

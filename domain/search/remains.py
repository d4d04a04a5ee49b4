"""What history keeps of a deleted file, and for how long, as the properties say."""

from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from domain.configuration.configuration import Configuration
from domain.search.rows import Row


@dataclass(frozen=True)
class Remains:
    row_kept: timedelta
    name_kept: timedelta
    annotations: frozenset[str]

    def of(self, row: Row) -> Row:
        if not row.deleted:
            return row
        row = replace(row, annotations=[a for a in row.annotations if a.key in self.annotations])
        if self.name_kept:
            return row
        return replace(row, name=None, name_composed=None, name_folded=None)


def remains(configuration: Configuration) -> Remains:
    value = configuration.value
    name_kept = timedelta(days=value("provenanceAgeOffDays") if value("provenanceEnabled") else 0)
    listed = (value("allowedAnalyticsAnnotations") or "").split(",")
    return Remains(
        row_kept=max(name_kept, timedelta(days=value("parquetAnalyticsAgeOffDays"))),
        name_kept=name_kept,
        annotations=frozenset(key.strip() for key in [*listed, value("analyticsGroupName") or ""]),
    )

"""Annotates one DeltaFile, for a caller who needs a refusal rather than an outcome."""

from collections.abc import Mapping

from domain.engine.ports import Services
from domain.engine.updates import load, update
from domain.model.deltafile import DeltaFile
from domain.rules.annotate import annotate


def annotate_one(
    services: Services, did: str, annotations: Mapping[str, str], *, allow_overwrites: bool
) -> None:
    def apply(file: DeltaFile) -> None:
        annotate(file, annotations, services.clock.now(), allow_overwrites=allow_overwrites)

    update(services, load(services, did), apply)

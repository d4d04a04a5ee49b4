"""The tick function, invoked every five seconds."""

from collections.abc import Callable
from typing import Any

from domain.errors import DeltaFilesError
from domain.services.tick.duties import Tick
from functions.observability import logger, observed
from functions.wiring.bulk import bulk
from functions.wiring.core import wiring
from functions.wiring.plugins import lifecycle
from functions.wiring.search import rebuilder
from infra.due import DynamoDueFiles


@observed
def handler(event: object, context: Any) -> None:
    services = wiring()
    duties = Tick(
        bulk=bulk(services),
        holds=services.holds,
        due_files=DynamoDueFiles(),
        rebuilder=rebuilder(services),
        plugins=lifecycle(services),
        shards=services.settings.shards,
        release_per_tick=services.settings.release_per_tick,
    ).duties()

    done = services.parallel(lambda name: _done(name, duties[name]), duties)
    if failed := [name for name, succeeded in zip(duties, done, strict=True) if not succeeded]:
        raise DeltaFilesError(f"These duties failed: {', '.join(failed)}")


def _done(name: str, duty: Callable[[], None]) -> bool:
    """One duty's failure does not stop the others, nor its slowness delay them."""
    try:
        duty()
    except Exception:
        logger.exception("duty failed", duty=name)
        return False
    return True

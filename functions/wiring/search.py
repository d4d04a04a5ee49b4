"""Connects search to the index table."""

from domain.search.rebuild import Rebuilder
from functions.wiring.core import Wiring
from infra.search.control import DynamoIndexControl


def control(wiring: Wiring) -> DynamoIndexControl:
    """`mark()` and `has_reached(mark)` tell when the index has caught up."""
    return DynamoIndexControl(wiring.settings, wiring.clock, wiring.parallel)


def rebuilder(wiring: Wiring) -> Rebuilder:
    return Rebuilder(wiring.reading(), control(wiring), wiring.configuration, wiring.clock)

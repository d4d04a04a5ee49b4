"""Connects plugins to Lambda."""

from domain.services.plugins.lifecycle import Lifecycle
from functions.wiring.core import Wiring
from infra.plugins import LambdaFunctions


def lifecycle(wiring: Wiring) -> Lifecycle:
    return Lifecycle(wiring.configuration, LambdaFunctions(), wiring.state)

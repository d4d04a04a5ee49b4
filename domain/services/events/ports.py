"""What notifications need from the world."""

from collections.abc import Callable
from dataclasses import dataclass

from domain.actions.ports import Http, Secrets


@dataclass(frozen=True)
class Channels:
    publish: Callable[[str, str], None]
    """Takes a subject and a message, for the stack's alarm topic."""
    http: Http
    secrets: Secrets
    system_name: str
    console_url: str

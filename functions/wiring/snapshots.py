"""Connects snapshots to S3."""

from domain.services.snapshots import Snapshots
from functions.wiring.core import Wiring
from infra.snapshots import S3SnapshotBodies


def snapshots(wiring: Wiring) -> Snapshots:
    bodies = S3SnapshotBodies(wiring.settings.spill_bucket)
    return Snapshots(wiring, bodies, wiring.settings.plugin_function_prefix)

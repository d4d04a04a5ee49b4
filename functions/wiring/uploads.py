"""Connects uploads and large downloads to S3."""

from domain.services.uploads.handover import Handover
from domain.services.uploads.multipart import Uploads
from functions.wiring.core import Wiring
from infra.checkpoints import DynamoCheckpoints
from infra.multipart import S3Objects


def uploads(wiring: Wiring, owner: str) -> Uploads:
    return Uploads(wiring, DynamoCheckpoints(), _objects(wiring), owner)


def handover(wiring: Wiring) -> Handover:
    return Handover(wiring, DynamoCheckpoints(), _objects(wiring))


def _objects(wiring: Wiring) -> S3Objects:
    return S3Objects(wiring.settings.content_bucket, local=wiring.settings.local_stack)

"""S3 egress, into buckets that are not the stack's."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectionError,
    HTTPClientError,
    IncompleteReadError,
)

from domain.actions.ports import Unavailable, is_passing
from domain.errors import Refused
from infra.content import upload

# S3 sends these under 400 and 409, and under 200 when it completes an upload.
_PASSING = ("RequestTimeout", "OperationAborted", "InternalError", "SlowDown")


class S3Buckets:
    def __init__(self, own: Iterable[str]) -> None:
        self._own = frozenset(own)

    def put(
        self,
        bucket: str,
        key: str,
        chunks: Iterable[bytes],
        media_type: str,
        metadata: Mapping[str, str],
    ) -> None:
        if bucket in self._own:
            raise Refused(f"{bucket} is this stack's own bucket; egress to another one")
        with faults(bucket):
            upload(bucket, key, chunks, ContentType=media_type, Metadata=dict(metadata))


@contextmanager
def faults(bucket: str) -> Iterator[None]:
    """After the client's retries, a partner's bucket that fails is no fault of the platform."""
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise (Unavailable if _passes(error) else Refused)(f"Bucket {bucket}: {error}") from error


def _passes(error: Exception) -> bool:
    if isinstance(error, ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return is_passing(status) or error.response.get("Error", {}).get("Code") in _PASSING
    return isinstance(error, ConnectionError | HTTPClientError | IncompleteReadError)

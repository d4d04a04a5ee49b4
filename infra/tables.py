"""What the PynamoDB models share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any, ClassVar

import msgspec
from botocore.exceptions import BotoCoreError, ClientError
from pynamodb.attributes import UnicodeAttribute
from pynamodb.connection import TableConnection
from pynamodb.exceptions import PynamoDBException, TransactWriteError
from pynamodb.models import Model
from pynamodb.transactions import TransactWrite

from domain.errors import Conflict, TryLater
from domain.ports import Clock
from domain.retry import until_done
from infra import aws
from infra.settings import settings

_LOST_RACE = {
    "ConditionalCheckFailed",
    "ConditionalCheckFailedException",
    "TransactionConflict",
    "TransactionConflictException",
}


class Item(Model):
    """A model whose table is named by a setting, and which uses the shared client."""

    table_setting: ClassVar[str]

    class Meta:
        table_name = ""

    @classmethod
    def _get_connection(cls) -> TableConnection:
        # PynamoDB offers no way to give it a client, and would build one for each model.
        client = aws.client("dynamodb")
        known: TableConnection | None = cls.__dict__.get("_connection")
        if known is None or known.connection._client is not client:
            name = getattr(settings(), cls.table_setting)
            cls.Meta = type("Meta", (Item.Meta,), {"table_name": name})  # type: ignore[misc, assignment]
            cls._connection = None
            known = super()._get_connection()
            known.connection._client = client
        return known


class StateItem(Item):
    """A row of the state table. The start of `pk` says what it is."""

    table_setting = "state_table"
    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)


def transaction() -> TransactWrite:
    return TransactWrite(connection=StateItem._get_connection().connection)


@contextmanager
def aws_errors() -> Iterator[None]:
    """Turn a lost race into Conflict, and what outlasted botocore's retries into TryLater."""
    try:
        yield
    except PynamoDBException as error:
        # `cause_response_code` itself fails when the cause is a timeout.
        code = error_code(error.cause) if isinstance(error.cause, ClientError) else ""
        codes = {code}
        if code and isinstance(error, TransactWriteError):
            codes |= {reason.code for reason in error.cancellation_reasons if reason}
        if codes & _LOST_RACE:
            raise Conflict from error
        raise TryLater(f"DynamoDB failed: {code or 'no reply'}") from error
    except ClientError as error:
        raise TryLater(f"{error.operation_name} failed: {error_code(error)}") from error
    except BotoCoreError as error:
        raise TryLater(f"AWS did not reply: {type(error).__name__}") from error


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def digest(value: Any) -> str:
    """A key of fixed length for something that a user named."""
    return blake2b(msgspec.json.encode(value), digest_size=16).hexdigest()


def until_processed(
    clock: Clock, call: Callable[..., dict[str, Any]], request: dict[str, Any], left: str
) -> list[dict[str, Any]]:
    """The replies of a batch call, made again for what each leaves under the key `left`."""
    replies: list[dict[str, Any]] = []

    @aws_errors()
    def send(items: dict[str, Any]) -> Any:
        replies.append(call(RequestItems=items))
        return replies[-1].get(left)

    until_done(clock, request, send)
    return replies

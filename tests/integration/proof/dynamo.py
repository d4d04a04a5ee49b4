"""DynamoDB from the inside: a short way to moto, and reads of what its tables held earlier."""

import copy
import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import msgspec
from botocore import xform_name
from botocore.exceptions import ClientError
from moto.core.exceptions import JsonRESTError
from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.responses import DynamoHandler

from infra.local.template import ACCOUNT, REGION

_DIRECT = {
    *("GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan"),
    *("BatchGetItem", "BatchWriteItem", "TransactWriteItems"),
}


def refusal(operation, code, **more):
    return ClientError({"Error": {"Code": code, "Message": code}, **more}, operation)


def shortcut(make_call):
    """botocore's `_make_api_call`, less the HTTP encoding that is most of DynamoDB's cost."""

    def call(client, operation, params):
        if operation not in _DIRECT:
            return make_call(client, operation, params)
        handler = DynamoHandler()
        handler.current_account, handler.region = ACCOUNT, REGION
        handler.body = handler.params = _copy(params)
        try:
            return _copy(getattr(handler, xform_name(operation))().result or {})
        except JsonRESTError as error:
            body = json.loads(error.description)
            raise refusal(operation, body["__type"].rpartition("#")[2], **body) from None

    return call


def _copy(value):
    return msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=lambda held: held.to_json())


def requests(call):
    """Each (kind, table, key or item) that a call names."""
    params = call.params
    if call.operation == "TransactWriteItems":
        entries = [pair for item in params["TransactItems"] for pair in item.items()]
    elif call.operation == "BatchWriteItem":
        entries = [
            (kind.removesuffix("Request"), request | {"TableName": table})
            for table, listed in params["RequestItems"].items()
            for entry in listed
            for kind, request in entry.items()
        ]
    elif call.operation == "BatchGetItem":
        entries = [
            ("Get", {"TableName": table, "Key": key})
            for table, asked in params["RequestItems"].items()
            for key in asked["Keys"]
        ]
    elif call.operation in ("GetItem", "PutItem", "UpdateItem", "DeleteItem"):
        entries = [(call.operation.removesuffix("Item"), params)]
    else:
        entries = []
    return [(kind, r["TableName"], r.get("Key") or r["Item"]) for kind, r in entries]


def keys(call):
    return [
        (table, item["pk"]["S"], item["sk"]["S"]) if "pk" in item else (table, item["did"]["S"])
        for _, table, item in requests(call)
    ]


class Past:
    """What each write replaced."""

    def __init__(self):
        self._replaced = []

    def note(self, call, now):
        backend = dynamodb_backends[ACCOUNT][REGION]
        for kind, name, item in requests(call):
            if kind != "Get":
                table = backend.get_table(name)
                key = backend.get_keys_value(table, item)
                old = table.get_item(*key)
                # moto replaces an item on a put, but changes it in place on an update.
                old = copy.deepcopy(old) if kind == "Update" else old
                self._replaced.append((now, table, key, old))

    @contextmanager
    def as_of(self, time):
        views = {}
        for at, table, (hash_key, range_key), old in reversed(self._replaced):
            if at < time:
                break
            if table not in views:
                each = {k: dict(v) if range_key else v for k, v in table.items.items()}
                views[table] = defaultdict(dict, each)
            view = views[table]
            holder, key = (view[hash_key], range_key) if range_key else (view, hash_key)
            if old:
                holder[key] = old
            else:
                holder.pop(key, None)
        with ExitStack() as undo:
            for table, view in views.items():
                undo.enter_context(patch.object(table, "items", view))
            yield

"""Fills a stack with indexed DeltaFiles, many times faster than requests to moto would."""

from itertools import islice
from unittest.mock import patch

from botocore.client import BaseClient

from domain.search.rows import row_of
from functions.wiring.core import wiring
from tests.bench.billing import backend


def load(files):
    """The real store makes the items. Their puts go straight into moto's tables."""
    services, make_call = wiring(), BaseClient._make_api_call

    def put(table, item):
        backend().get_table(table).put_item(item, overwrite=True)

    def shortcut(client, operation, params):
        if operation == "PutItem":
            put(params["TableName"], params["Item"])
        elif operation == "BatchWriteItem":
            for table, requests in params["RequestItems"].items():
                for request in requests:
                    put(table, request["PutRequest"]["Item"])
        elif operation == "TransactWriteItems":
            for request in (each["Put"] for each in params["TransactItems"] if "Put" in each):
                put(request["TableName"], request["Item"])
            if rest := [each for each in params["TransactItems"] if "Put" not in each]:
                make_call(client, operation, {"TransactItems": rest})
        else:
            return make_call(client, operation, params)
        return {}

    files = iter(files)
    while batch := list(islice(files, 1000)):
        with (
            patch.object(BaseClient, "_make_api_call", shortcut),
            patch.object(
                backend().get_table(services.settings.deltafiles_table), "stream_shard", None
            ),
        ):
            for file in batch:
                services.deltafiles.save(file)
        services.tail.append([row_of(file) for file in batch])
    services.index.function.wake(None)  # it merges them, if they are many

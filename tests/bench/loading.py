"""Fills a stack with indexed DeltaFiles, many times faster than requests to moto would."""

from itertools import islice
from unittest.mock import patch

from botocore.client import BaseClient

from domain.search.projection import Projector, Write
from functions.wiring.core import wiring
from infra.search.writer import DynamoIndexWriter
from tests.bench.billing import backend


def load(files):
    """The real store and projector make the items. Their puts go straight into moto's tables."""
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

    writer = DynamoIndexWriter(services.settings.index_table, services.clock, services.parallel)
    projector = Projector(writer, services.deltafiles, services.clock, services.parallel)
    live, files = services.reading().index.layout().live, iter(files)
    with (
        patch.object(BaseClient, "_make_api_call", shortcut),
        patch.object(backend().get_table(services.settings.deltafiles_table), "stream_shard", None),
    ):
        while batch := list(islice(files, 1000)):
            for file in batch:
                services.deltafiles.save(file)
            projector.project(live, {file.did: Write(1, file) for file in batch})

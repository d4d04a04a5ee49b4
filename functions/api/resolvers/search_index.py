"""Rebuilding the search index."""

from domain.search.head import Head
from functions.api.binding import mutation, query
from functions.api.call import Call
from functions.wiring import search


@query("searchIndex")
def search_index(call: Call) -> Head:
    return search.rebuilder(call.wiring).status()


@mutation("rebuildSearchIndex")
def rebuild_search_index(call: Call, shards: int | None = None) -> Head:
    rebuilder = search.rebuilder(call.wiring)
    rebuilder.request(call.wiring.settings.shards if shards is None else shards)
    return rebuilder.status()

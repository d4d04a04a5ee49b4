"""Times a split on a real `deltafiles serve`. Its one argument is the number of children."""

import io
import os
import sys
import time
import zipfile
from statistics import median
from uuid import uuid4

from tests.support import flows
from tests.support.served import Served, eventually

PAGE = """query($filter: DeltaFilesFilter, $after: String) {
  deltaFiles(filter: $filter, limit: 1000, after: $after) { nextCursor deltaFiles { did } }
}"""
MOST_SECONDS = 1800


def found(served, **filter):
    dids, cursor = [], None
    while True:
        page = served.graphql(PAGE, filter=filter, after=cursor)["deltaFiles"]
        dids += [deltafile["did"] for deltafile in page["deltaFiles"]]
        if not (cursor := page["nextCursor"]):
            return dids


def is_busy(served, size):
    stats = served.graphql("{ deltaFileStats { totalCount inFlightCount } }")["deltaFileStats"]
    print(f"  {stats['totalCount']:,} files, {stats['inFlightCount']:,} in flight", flush=True)
    return stats["totalCount"] < size or stats["inFlightCount"]


def seconds_until_searchable(served, source):
    name = uuid4().hex
    served.ingest(source, name=name)
    accepted = time.monotonic()
    eventually(lambda: found(served, dataSources=[source], nameFilter={"name": name}), 300)
    return time.monotonic() - accepted


def archive(size):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as entries:
        for number in range(size):
            entries.writestr(f"{number}.txt", f"line {number}")
    return packed.getvalue()


def main(size=15_000):
    with Served(env=os.environ | {"POWERTOOLS_LOG_LEVEL": "WARNING"}) as served:
        print(f"serve is process {served.process.pid}", flush=True)
        unzip = flows.action("compress.Decompress", format="zip")
        flows.source(served, "zips", "zips")
        flows.source(served, "notes", "entries")
        flows.transform(served, "unzip", "zips", "entries", unzip, flows.action("split.Split"))
        flows.sink(served, "out", "entries", flows.action("egress.FilterEgress"))
        print(f"Searchable when idle: {seconds_until_searchable(served, 'notes'):.1f} s")

        started, lags = time.monotonic(), []
        parent = served.ingest("zips", archive(size), "all.zip", media_type="application/zip")
        while is_busy(served, size) or not found(served, dids=[parent], terminalStage=True):
            assert time.monotonic() - started < MOST_SECONDS, served.output
            lags.append(seconds_until_searchable(served, "notes"))
            time.sleep(5)
        print(f"{size:,} children were terminal after {time.monotonic() - started:.0f} s")
        print(f"Searchable meanwhile: median {median(lags):.1f} s, at worst {max(lags):.1f} s")
        print(f"Searchable afterwards: {seconds_until_searchable(served, 'notes'):.1f} s")

        started = time.monotonic()
        children = found(served, parentDid=parent, stage="COMPLETE")
        assert len(children) == len(set(children)) == size, len(children)
        print(f"parentDid paged through all of them in {time.monotonic() - started:.1f} s")
        assert '"level":"ERROR"' not in served.output, served.output
    print(f"serve used {os.times().children_user + os.times().children_system:.0f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

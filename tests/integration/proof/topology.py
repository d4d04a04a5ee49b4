"""The flows under test, and what each kind of file should become in them."""

import copy
import io
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import msgspec

from tests.integration.proof.world import World
from tests.support import flows
from tests.support.flows import action

WIDE = tuple(f"wide-{number}" for number in range(5))
SINKS = ("out", "copy", *WIDE)
# By the metadata `route`: the flows that the file passes, and those that each of its parts does.
ROUTES = {
    "plain": (("in", "tidy", "out"), None),
    "fan": (("in", "tidy", "out", "copy"), None),
    "wide": (("in", "tidy", "out", *WIDE), None),
    "join": (("in", "glue"), None),
    "split": (("in", "cut"), ("cut", "out")),
    "split, then join": (("in", "cut"), ("cut", "glue")),
    "split and join": (("in", "cut", "glue"), ("cut", "out")),
}
PARTS = 2
JOINED_ROUTE = ("glue", "out")


@dataclass(frozen=True)
class Sample:
    body: bytes
    route: tuple[str, ...]
    parts: tuple[str, ...] = ()

    @property
    def output(self):
        return self.body.replace(b"raw", b"tidy") if "tidy" in self.route else self.body


def samples(name, route):
    """By name: a file for that route, and its parts."""
    own, of_parts = ROUTES[route]
    if not of_parts:
        return {name: Sample(f"raw {name};".encode(), own)}
    parts = {f"{name}.{n}": Sample(f"part {name}.{n};".encode(), of_parts) for n in range(PARTS)}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for part, sample in parts.items():
            writer.writestr(zipfile.ZipInfo(part), sample.body)
    return parts | {name: Sample(archive.getvalue(), own, tuple(parts))}


@contextmanager
def opened(seed=0, **options):
    """A world with these flows running."""
    saved = msgspec.structs.asdict(copy.deepcopy(_configuration()))

    def restore(configuration):
        for name, value in saved.items():
            setattr(configuration, name, value)

    with World(seed, **options) as world:
        world.services.configuration.change(restore)
        yield world


@cache
def _configuration():
    with World() as api:
        flows.source(api, "in", "raw")
        save_tidy(api)
        parts = [{"topic": "gather", "condition": _is("split, then join")}, {"topic": "done"}]
        publish = {"matchingPolicy": "FIRST_MATCHING", "rules": parts}
        cutting = action("compress.Decompress", format="zip"), action("split.Split")
        flows.transform(api, "cut", _raw_for("cut"), publish, *cutting)
        save_glue(api)
        # Nothing connects to these: the world stands in for the HTTP client.
        flows.sink(api, "out", "done", "http://127.0.0.1/out")
        flows.sink(api, "copy", {"topic": "done", "condition": _is("fan")}, "http://127.0.0.1/copy")
        wide = {"topic": "done", "condition": _is("wide")}
        for name in WIDE:
            flows.sink(api, name, wide, f"http://127.0.0.1/{name}")
        flows.on_error(api, "alarm", "alarms", state=None)
        flows.sink(api, "drop", "alarms", action("egress.FilterEgress"))
        return api.services.configuration.current()


def save_tidy(api):
    marking = action("metadata.ModifyMetadata", addOrModifyMetadata={"tidied": "yes"})
    replacing = action("replace.ReplaceText", searchValue="raw", replacement="tidy")
    flows.transform(api, "tidy", _raw_for("tidy"), "done", marking, replacing)


def save_glue(api, **join):
    merge = action("merge.Merge", join={"maxAge": "PT20S", "maxNum": 3} | join)
    flows.transform(api, "glue", [_raw_for("glue"), "gather"], "done", merge)


def _is(route):
    return f"metadata['route'] == '{route}'"


def _raw_for(flow):
    routes = [route for route, (own, _) in ROUTES.items() if flow in own]
    return {"topic": "raw", "condition": " || ".join(map(_is, routes))}

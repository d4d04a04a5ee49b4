"""Says what differs between two configurations. It gives no variable's value."""

from collections.abc import Iterator
from typing import Any

import msgspec

from domain.configuration.configuration import Configuration

_SETTINGS = {
    "state": "state",
    "test_mode": "test mode",
    "max_errors": "maxErrors",
    "rate_limit": "rate limit",
    "expected_annotations": "expected annotations",
    "cron_schedule": "cron schedule",
    "circuit_breaker": "circuit breaker",
}


def describe(before: Configuration, after: Configuration) -> Iterator[str]:
    """Each completes a sentence that begins with who did it."""
    old, new = _parts(before), _parts(after)
    for name in old | new:
        if name not in new:
            yield f"removed {name}"
        elif name not in old:
            yield f"added {name}"
        elif old[name] != new[name]:
            yield f"changed {name}"
    for flow in after.all_flows():
        was = before.find(flow.type, flow.name)
        for setting, words in _SETTINGS.items():
            if was and getattr(was, setting) != (value := getattr(flow, setting)):
                shown = "none" if value is None else msgspec.json.encode(value).decode().strip('"')
                yield f"set the {words} of the {flow.type.label} {flow.name} to {shown}"


def _parts(configuration: Configuration) -> dict[str, Any]:
    plugins = configuration.plugins.values()
    return {
        **{f"the plugin {p.function}": (p.coordinates, p.disabled) for p in plugins},
        **{f"the {f.type.label} {f.name}": f.plan for f in configuration.all_flows()},
        **{f"the variable {v.name}": v for v in configuration.variables},
        **{f"the variable {v.name} of {p.function}": v for p in plugins for v in p.variables},
        **{f"the resume policy {p.name}": p for p in configuration.resume_policies},
        **{f"the delete policy {p.name}": p for p in configuration.delete_policies},
    }

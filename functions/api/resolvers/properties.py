"""System properties and links."""

from collections.abc import Iterator
from typing import Any

from ariadne import convert_camel_case_to_snake

from domain.configuration import edit_properties
from domain.configuration.properties import PROPERTIES, Link
from domain.values import parse
from functions.api.binding import mutation, query
from functions.api.call import Call

_SET = "deltafi-common"


def _properties(call: Call) -> Iterator[dict[str, Any]]:
    overrides, settings = call.wiring.configuration.current().properties, call.wiring.settings
    parameters = {"systemName": settings.system_name, "ageOffDays": str(settings.age_off_days)}
    for key, known in sorted(PROPERTIES.items()):
        default = parameters.get(key, known.default)
        yield {
            "key": key,
            "group": known.group,
            "description": known.description,
            "data_type": known.kind.data_type,
            "default_value": default,
            "value": overrides.get(key, default),
            "property_source": "CUSTOM" if key in overrides else "DEFAULT",
            "editable": known.editable,
            "refreshable": True,
        }


@query("getPropertySets")
def property_sets(call: Call, split_by_group: bool = False) -> list[dict[str, Any]]:
    groups: dict[str, list[Any]] = {}
    for each in _properties(call):
        groups.setdefault(each["group"] if split_by_group else "", []).append(each)
    return [
        {
            "id": f"{_SET}-{group}" if group else _SET,
            "display_name": "UI" if group == "ui" else group.title() or "Common",
            "description": f"The system's {group or 'common'} properties",
            "properties": listed,
        }
        for group, listed in sorted(groups.items())
    ]


@query("getDeltaFiProperties")
def deltafi_properties(call: Call) -> dict[str, Any]:
    def typed(each: dict[str, Any]) -> Any:
        plain = each["data_type"] == "STRING"
        return each["value"] if plain else PROPERTIES[each["key"]].kind.read(each["value"])

    return {convert_camel_case_to_snake(each["key"]): typed(each) for each in _properties(call)}


@mutation("updateProperties")
def update_properties(call: Call, updates: list[dict[str, str] | None]) -> bool:
    given = {pair["key"]: pair.get("value") for pair in updates if pair}
    return call.wiring.configuration.change(lambda c: edit_properties.update(c, given))


@mutation("removePropertyOverrides")
def remove_overrides(call: Call, property_names: list[str | None]) -> bool:
    return update_properties(call, [{"key": name} for name in property_names if name])


@mutation("saveLink")
def save_link(call: Call, link: dict[str, Any]) -> Link:
    parsed = parse(link, Link)
    return call.wiring.configuration.change(lambda c: edit_properties.save_link(c, parsed))


@mutation("removeLink")
def remove_link(call: Call, id: str) -> bool:
    return call.wiring.configuration.change(lambda c: edit_properties.remove_link(c, id))

"""Defining variables and setting their values."""

from collections.abc import Sequence
from typing import Any

from domain.configuration import edit_variables
from domain.configuration.configuration import Configuration
from domain.configuration.plugins import SYSTEM, Coordinates
from domain.configuration.variables import Variable
from domain.values import parse
from functions.api.binding import mutation
from functions.api.call import Call


@mutation("savePluginVariables")
def save_plugin_variables(call: Call, variables: list[dict[str, Any] | None]) -> bool:
    parsed = [parse(variable, Variable) for variable in variables if variable]
    call.wiring.configuration.change(lambda c: edit_variables.define(c, parsed))
    return True


@mutation("removePluginVariables")
def remove_plugin_variables(call: Call) -> bool:
    call.wiring.configuration.change(edit_variables.remove_all)
    return True


@mutation("setPluginVariableValues")
def set_plugin_variable_values(
    call: Call, plugin_coordinates: dict[str, str], variables: Sequence[dict[str, Any]] = ()
) -> bool:
    coordinates = parse(plugin_coordinates, Coordinates)
    values = {pair["key"]: pair.get("value") for pair in variables}

    def apply(configuration: Configuration) -> bool:
        system = coordinates.identity == SYSTEM.identity
        plugin = None if system else configuration.plugin(coordinates).function
        return edit_variables.set_values(configuration, plugin, values)

    return call.wiring.configuration.change(apply)

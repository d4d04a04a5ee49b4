"""Defining variables and setting their values."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from domain.configuration.builds import rebuild
from domain.configuration.configuration import Configuration
from domain.configuration.edit_flows import check_size
from domain.configuration.plan_checks import name_faults
from domain.configuration.variables import MASK, Variable
from domain.errors import NotFound, Refused, TooLarge

VARIABLES = 1000
VALUE_CHARACTERS = 256 * 1024


def redefined(old: Sequence[Variable], new: Sequence[Variable]) -> list[Variable]:
    """The new definitions, with each value that was set and still fits."""
    for name, count in Counter(variable.name for variable in new).items():
        if count > 1:
            raise Refused(f"The variable {name} is defined {count} times")
    known = {variable.name: variable for variable in old}
    variables = [_carried_over(known.get(variable.name), variable) for variable in new]
    _check(variables)
    return variables


def define(configuration: Configuration, variables: Sequence[Variable]) -> None:
    """Add to the system plugin's variables, or replace those of the same name."""
    masked = {variable.name for variable in configuration.variables if variable.masked}
    variables = [each if each.name in masked else _real(each) for each in variables]
    every = [*configuration.variables, *redefined(configuration.variables, variables)]
    configuration.variables = list({variable.name: variable for variable in every}.values())
    _check(configuration.variables)
    _rebuild(configuration, None)


def remove_all(configuration: Configuration) -> None:
    configuration.variables = []
    _rebuild(configuration, None)


def set_values(
    configuration: Configuration, plugin: str | None, values: Mapping[str, str | None]
) -> bool:
    variables = {variable.name: variable for variable in configuration.variables_of(plugin)}
    changed = False
    for name, value in values.items():
        variable = variables.get(name)
        if variable is None:
            raise NotFound(f"The plugin has no variable named {name}")
        # A form that is saved as it was read sends the mask back.
        if value != variable.value and not (variable.masked and value == MASK):
            variable.value, changed = value, True
    _check(list(variables.values()))
    _rebuild(configuration, plugin)
    return changed


def _real(variable: Variable) -> Variable:
    """An export of another stack holds the mask where its secrets were."""
    if variable.text == MASK:
        raise Refused(f"The variable {variable.name} holds {MASK}. Give its real value")
    default = None if variable.default_value == MASK else variable.default_value
    return msgspec.structs.replace(variable, default_value=default)


def _carried_over(old: Variable | None, given: Variable) -> Variable:
    new = msgspec.structs.replace(given)
    if old is None:
        return new
    if old.masked and not new.masked:  # unmasking must not reveal what was set in secret
        new.value = None if new.value == MASK else new.value
        new.default_value = None if new.default_value == MASK else new.default_value
        return new
    if old.masked and new.default_value == MASK:
        new.default_value = old.default_value
    if new.value is None or (old.masked and new.value == MASK):
        try:
            new.typed(old.value or "")
            new.value = old.value
        except Refused:
            new.value = None
    return new


def _check(variables: Sequence[Variable]) -> None:
    if len(variables) > VARIABLES:
        raise TooLarge(f"A plugin has at most {VARIABLES:,} variables")
    for variable in variables:
        for fault in name_faults("The variable name", variable.name):
            raise Refused(fault)
        if "{" in variable.name or "}" in variable.name:
            raise Refused(f"The variable name {variable.name} cannot hold a brace")
        for text in filter(None, (variable.value, variable.default_value)):
            if len(text) > VALUE_CHARACTERS:
                raise TooLarge(
                    f"The variable {variable.name} is over {VALUE_CHARACTERS:,} characters"
                )
            variable.typed(text)


def _rebuild(configuration: Configuration, plugin: str | None) -> None:
    rebuild(configuration, configuration.flows_of(plugin))
    check_size(configuration)

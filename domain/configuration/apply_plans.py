"""Plans and the variables that they use, saved together."""

from collections.abc import Sequence
from enum import StrEnum

from domain.configuration import edit_flows, edit_variables, list_flows
from domain.configuration.configuration import Configuration
from domain.configuration.flows import Flow
from domain.configuration.plans import Plan
from domain.configuration.variables import Variable


class PlanChange(StrEnum):
    CREATED = "CREATED"
    CHANGED = "CHANGED"
    UNCHANGED = "UNCHANGED"


def apply(
    configuration: Configuration, plans: Sequence[Plan], variables: Sequence[Variable]
) -> list[tuple[Flow, PlanChange]]:
    """Gives the flows of these plans, and any other that the variables changed."""
    before = {(flow.type, flow.name): (flow.plan, flow.build) for flow in configuration.all_flows()}
    if variables:
        edit_variables.define(configuration, variables)
    named = {(flow.type, flow.name) for flow in edit_flows.save(configuration, plans)}
    applied = []
    for flow in list_flows.in_order(configuration):
        old = before.get((flow.type, flow.name))
        if old != (flow.plan, flow.build):
            applied.append((flow, PlanChange.CHANGED if old else PlanChange.CREATED))
        elif (flow.type, flow.name) in named:
            applied.append((flow, PlanChange.UNCHANGED))
    return applied

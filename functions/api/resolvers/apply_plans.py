"""Applying a set of plan and variables files."""

import copy
from collections.abc import Sequence
from typing import Any

from domain.configuration import apply_plans
from domain.configuration.configuration import Configuration
from domain.configuration.variables import Variable
from domain.values import parse
from functions.api.binding import mutation
from functions.api.call import Call
from functions.api.flow_views import FlowView
from functions.api.resolvers.plans import read_plans


@mutation("applyFlowPlans")
def apply_flow_plans(
    call: Call,
    plans: dict[str, Any],
    variables: Sequence[dict[str, Any]] = (),
    dry_run: bool = False,
) -> list[dict[str, Any]]:
    if variables:
        call.caller.require("PluginVariableUpdate")
    read = read_plans(plans)
    defined = [parse(variable, Variable) for variable in variables]

    def apply(configuration: Configuration) -> list[dict[str, Any]]:
        return [
            {
                "name": flow.name,
                "type": flow.type,
                "change": change,
                "flow_status": FlowView(configuration, flow).flow_status,
            }
            for flow, change in apply_plans.apply(configuration, read, defined)
        ]

    store = call.wiring.configuration
    return apply(copy.deepcopy(store.current())) if dry_run else store.change(apply)

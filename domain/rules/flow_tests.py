"""How the flows look to the files of a flow test. No other file is affected."""

from msgspec.structs import replace

from domain.configuration.configuration import Configuration
from domain.configuration.flows import BuiltAction, Flow, FlowState
from domain.model.deltafile import DeltaFile, TestRun
from domain.model.flow import DeltaFileFlow, FlowType

SENDS_NOTHING = "org.deltafi.core.action.egress.FilterEgress"


def seen_by(file: DeltaFile, configuration: Configuration) -> Configuration:
    return during(file.test_run, configuration) if file.test_run else configuration


def during(run: TestRun, configuration: Configuration) -> Configuration:
    flows = {
        type: {name: _during(run, flow) for name, flow in named.items()}
        for type, named in configuration.flows.items()
    }
    return replace(configuration, flows=flows)


def withheld(file: DeltaFile, flow: DeltaFileFlow, action: BuiltAction) -> bool:
    """Whether this is an egress that is to be recorded as done, and not run."""
    run = file.test_run
    if run is None or flow.type is not FlowType.DATA_SINK:
        return False
    return action.type != SENDS_NOTHING and not run.delivers_to(flow.name)


def _during(run: TestRun, flow: Flow) -> Flow:
    delivers = run.delivers_to(flow.name)
    return replace(
        flow,
        build=flow.build if delivers else replace(flow.build, egress_disabled=False),
        state=FlowState.RUNNING if (flow.type, flow.name) in run.flows else flow.state,
        test_mode=flow.test_mode and run.deliver,
        circuit_breaker=None,
        rate_limit=None,
        # Nobody annotates a file that was never sent.
        expected_annotations=flow.expected_annotations if delivers else [],
    )

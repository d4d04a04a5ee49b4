"""Flow plans, as users write them: DeltaFi's own plan format."""

from enum import StrEnum
from typing import Any, ClassVar, get_args

from domain.model.flow import FlowType
from domain.values import FrozenValue, Value


class Rule(Value, kw_only=True):
    topic: str
    condition: str | None = None


class MatchingPolicy(StrEnum):
    ALL_MATCHING = "ALL_MATCHING"
    FIRST_MATCHING = "FIRST_MATCHING"


class DefaultBehavior(StrEnum):
    ERROR = "ERROR"
    FILTER = "FILTER"
    PUBLISH = "PUBLISH"


class DefaultRule(FrozenValue, kw_only=True, frozen=True):
    default_behavior: DefaultBehavior = DefaultBehavior.ERROR
    topic: str | None = None


class PublishRules(Value, kw_only=True):
    matching_policy: MatchingPolicy = MatchingPolicy.ALL_MATCHING
    default_rule: DefaultRule = DefaultRule()
    rules: list[Rule] = []


class JoinConfiguration(Value, kw_only=True):
    max_age: str | None = None
    """An ISO 8601 duration. A join without one makes its flow invalid."""
    min_num: int | None = None
    max_num: int | None = None
    metadata_key: str | None = None


class ActionConfiguration(Value, kw_only=True):
    name: str
    type: str
    api_version: str | None = None
    parameters: dict[str, Any] = {}
    join: JoinConfiguration | None = None


class AnnotationConfig(Value, kw_only=True):
    annotations: dict[str, str] = {}
    metadata_patterns: list[str] = []
    discard_prefix: str | None = None


class _Plan(Value, kw_only=True, tag_field="type"):
    type: ClassVar[FlowType]
    name: str
    description: str = ""
    tags: list[str] = []


class DataSourcePlan(_Plan, kw_only=True):
    """What every kind of data source has."""

    topic: str
    metadata: dict[str, str] = {}
    annotation_config: AnnotationConfig | None = None

    @property
    def subscribe(self) -> list[Rule]:
        return []

    @property
    def publish(self) -> PublishRules:
        return PublishRules(rules=[Rule(topic=self.topic)])

    @property
    def actions(self) -> list[ActionConfiguration]:
        return []


class RestDataSourcePlan(DataSourcePlan, kw_only=True, tag="REST_DATA_SOURCE"):
    type: ClassVar[FlowType] = FlowType.REST_DATA_SOURCE


class TimedDataSourcePlan(DataSourcePlan, kw_only=True, tag="TIMED_DATA_SOURCE"):
    type: ClassVar[FlowType] = FlowType.TIMED_DATA_SOURCE

    timed_ingress_action: ActionConfiguration
    cron_schedule: str = ""
    time_zone: str | None = None

    @property
    def actions(self) -> list[ActionConfiguration]:
        return [self.timed_ingress_action]


class ErrorSourceFilter(Value, kw_only=True):
    flow_type: FlowType | None = None
    flow_name: str | None = None
    action_name: str | None = None
    action_class: str | None = None


class KeyValue(Value, kw_only=True):
    key: str
    value: str | None = None


class OnErrorDataSourcePlan(DataSourcePlan, kw_only=True, tag="ON_ERROR_DATA_SOURCE"):
    type: ClassVar[FlowType] = FlowType.ON_ERROR_DATA_SOURCE

    error_message_regex: str | None = None
    source_filters: list[ErrorSourceFilter] = []
    metadata_filters: list[KeyValue] = []
    annotation_filters: list[KeyValue] = []
    include_source_metadata_regex: list[str] = []
    source_metadata_prefix: str | None = None
    include_source_annotations_regex: list[str] = []


class TransformFlowPlan(_Plan, kw_only=True, tag="TRANSFORM"):
    type: ClassVar[FlowType] = FlowType.TRANSFORM
    subscribe: list[Rule]
    transform_actions: list[ActionConfiguration] = []
    publish: PublishRules

    @property
    def actions(self) -> list[ActionConfiguration]:
        return self.transform_actions


class DataSinkPlan(_Plan, kw_only=True, tag="DATA_SINK"):
    type: ClassVar[FlowType] = FlowType.DATA_SINK
    subscribe: list[Rule]
    egress_action: ActionConfiguration

    @property
    def actions(self) -> list[ActionConfiguration]:
        return [self.egress_action]


Plan = (
    RestDataSourcePlan
    | TimedDataSourcePlan
    | OnErrorDataSourcePlan
    | TransformFlowPlan
    | DataSinkPlan
)

PLANS: dict[str, type[Plan]] = {kind.type: kind for kind in get_args(Plan)}
"""The kinds of plan that can be saved, by flow type."""

PLAN_LISTS = {
    "restDataSources": FlowType.REST_DATA_SOURCE,
    "timedDataSources": FlowType.TIMED_DATA_SOURCE,
    "onErrorDataSources": FlowType.ON_ERROR_DATA_SOURCE,
    "transformPlans": FlowType.TRANSFORM,
    "dataSinkPlans": FlowType.DATA_SINK,
}
"""Where DeltaFi's system-plans object keeps each type."""

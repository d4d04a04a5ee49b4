"""Connects the watch for trouble to search, and notifications to SNS and the webhook."""

from functools import partial

from domain.model.flow import DeltaFileFlowState
from domain.search import summaries
from domain.services.events.ports import Channels
from functions.wiring.core import Wiring
from infra.alarm_topic import publish


def error_causes(wiring: Wiring) -> list[summaries.MessageCount]:
    unacknowledged = summaries.SummaryFilter(error_acknowledged=False)
    return summaries.by_message(wiring.reading(), DeltaFileFlowState.ERROR, unacknowledged)


def channels(wiring: Wiring) -> Channels:
    settings = wiring.settings
    return Channels(
        publish=partial(publish, settings.alarm_topic_arn),
        http=wiring.tools.http,
        secrets=wiring.tools.secrets,
        system_name=wiring.system_name,
        console_url=settings.console_url,
    )

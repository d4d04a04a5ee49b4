"""Gives the built-in actions their tools."""

from domain.actions.ports import Tools
from domain.ports import Clock, ContentStore
from infra.egress_http import HttpSender
from infra.egress_s3 import S3Buckets
from infra.egress_secrets import SsmSecrets
from infra.settings import Settings


def tools(settings: Settings, content: ContentStore, clock: Clock) -> Tools:
    return Tools(
        content=content,
        clock=clock,
        http=HttpSender(guarded=not settings.local_stack),
        secrets=SsmSecrets(settings.secrets_prefix, clock),
        buckets=S3Buckets(own=[settings.content_bucket, settings.spill_bucket]),
        system_name=settings.system_name,
    )

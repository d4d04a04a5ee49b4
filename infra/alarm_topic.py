"""Publishes to the stack's SNS topic."""

import re

from infra import aws
from infra.tables import aws_errors

_SUBJECT_CHARACTERS = 99


@aws_errors()
def publish(topic_arn: str, subject: str, message: str) -> None:
    # SNS refuses a subject that is long, or that has a line break or a control character.
    plain = re.sub(r"[^ -~]+", " ", subject)[:_SUBJECT_CHARACTERS]
    aws.client("sns").publish(TopicArn=topic_arn, Subject=plain, Message=message)

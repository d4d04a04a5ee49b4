"""Creates the tables, queues, buckets and topic of the template, and keeps any that are there."""

import json
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import Any

from infra.aws import client
from infra.local.template import BUCKET, QUEUE, TABLE, TOPIC, Template, physical_name


def create_resources(template: Template) -> None:
    for logical_id, table in template.resources(TABLE).items():
        _create_table(physical_name(logical_id), table)
    _create_queues({physical_name(name): q for name, q in template.resources(QUEUE).items()})
    for policy in template.resources("AWS::SQS::QueuePolicy").values():
        attributes = {"Policy": json.dumps(policy["PolicyDocument"])}
        for url in policy["Queues"]:
            client("sqs").set_queue_attributes(QueueUrl=url, Attributes=attributes)
    for logical_id, bucket in template.resources(BUCKET).items():
        _create_bucket(physical_name(logical_id), bucket)
    for logical_id in template.resources(TOPIC):
        client("sns").create_topic(Name=physical_name(logical_id))


def _create_table(name: str, table: dict[str, Any]) -> None:
    dynamodb = client("dynamodb")
    same_in_api = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    request = {key: table[key] for key in same_in_api if key in table}
    if stream := table.get("StreamSpecification"):
        request["StreamSpecification"] = {"StreamEnabled": True, **stream}
    with suppress(dynamodb.exceptions.ResourceInUseException):
        dynamodb.create_table(TableName=name, **request)


def _create_queues(queues: dict[str, Any]) -> None:
    dead_letter_queues = {
        name: [queue["RedrivePolicy"]["deadLetterTargetArn"].rpartition(":")[2]]
        for name, queue in queues.items()
        if "RedrivePolicy" in queue
    }
    sqs = client("sqs")
    for name in TopologicalSorter(dict.fromkeys(queues, ()) | dead_letter_queues).static_order():
        attributes = {key: json.dumps(value) for key, value in queues[name].items()}
        with suppress(sqs.exceptions.QueueNameExists):
            sqs.create_queue(QueueName=name, Attributes=attributes)


def _create_bucket(name: str, bucket: dict[str, Any]) -> None:
    s3 = client("s3")
    with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
        s3.create_bucket(Bucket=name)
    if versioning := bucket.get("VersioningConfiguration"):
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration=versioning)
    if notifications := bucket.get("NotificationConfiguration"):
        queues = [
            {
                "Events": [queue["Event"]],
                "QueueArn": queue["Queue"],
                "Filter": {"Key": {"FilterRules": queue["Filter"]["S3Key"]["Rules"]}},
            }
            for queue in notifications["QueueConfigurations"]
        ]
        s3.put_bucket_notification_configuration(
            Bucket=name, NotificationConfiguration={"QueueConfigurations": queues}
        )

"""Judges a handler's AWS calls by its role in template.yaml, since moto allows everything."""

from fnmatch import fnmatchcase

from infra.local.template import ACCOUNT, FUNCTION, REGION

_TRANSACTION_ACTIONS = {
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
    "Get": "GetItem",
}
_OTHER_NAMES = {
    "HeadObject": "GetObject",
    "CopyObject": "PutObject",
    "CreateMultipartUpload": "PutObject",
    "UploadPart": "PutObject",
    "UploadPartCopy": "PutObject",
    "CompleteMultipartUpload": "PutObject",
    "ListParts": "ListMultipartUploadParts",
    "ListMultipartUploads": "ListBucketMultipartUploads",
    "ListObjectsV2": "ListBucket",
    "SendMessageBatch": "SendMessage",
    "ChangeMessageVisibilityBatch": "ChangeMessageVisibility",
    "Invoke": "InvokeFunction",
}


def ungranted(template, calls):
    """Each (function, action, resource) that AWS would have denied."""
    roles = statements_by_function(template)
    needs = {
        (call.function, f"{call.service.removesuffix('streams')}:{action}", resource)
        for call in calls
        for action, resource in _needs(call)
    }
    return sorted(need for need in needs if not allows(roles[need[0]], *need[1:]))


def statements_by_function(template):
    """All that each function's role grants. AWS's own policy for a VPC is left out."""
    shared = {
        template.ref(name): policy
        for name, policy in template.resources("AWS::IAM::ManagedPolicy").items()
    }
    roles = {
        template.ref(name): [
            *role.get("Policies", ()),
            *(shared[arn] for arn in role["ManagedPolicyArns"] if ":aws:policy/" not in arn),
        ]
        for name, role in template.resources("AWS::IAM::Role").items()
    }
    return {
        function["Handler"].split(".")[1]: [
            statement
            for policy in roles[function["Role"]]
            for statement in policy["PolicyDocument"]["Statement"]
        ]
        for function in template.resources(FUNCTION).values()
    }


def allows(statements, action, resource):
    def matches(value, patterns):
        listed = [patterns] if isinstance(patterns, str) else patterns
        return any(fnmatchcase(value, pattern) for pattern in listed)

    return any(
        matches(action, s["Action"]) and matches(resource, s["Resource"]) for s in statements
    )


def _needs(call):
    action, params = _OTHER_NAMES.get(call.operation, call.operation), call.params
    arn = f"arn:aws:{call.service}:{REGION}:{ACCOUNT}:"
    match call.service, params:
        case "dynamodb", {"TransactItems": items}:
            for kind, request in (pair for item in items for pair in item.items()):
                yield _TRANSACTION_ACTIONS[kind], f"{arn}table/{request['TableName']}"
        case "dynamodb", {"RequestItems": tables}:
            yield from ((action, f"{arn}table/{table}") for table in tables)
        case "dynamodb", {"IndexName": index}:
            yield action, f"{arn}table/{params['TableName']}/index/{index}"
        case "dynamodb", _:
            yield action, f"{arn}table/{params['TableName']}"
        case "dynamodbstreams", {"StreamArn": stream}:
            yield action, stream.partition("/stream/")[0]
        case "s3", _:
            yield from _s3_needs(action, params)
        case "sqs", {"QueueUrl": url}:
            yield action, arn + url.rpartition("/")[2]
        case "sns", {"TopicArn": topic}:
            yield action, topic
        case "ssm", {"Name": name}:
            yield action, f"{arn}parameter{name}"
        case "lambda", {"FunctionName": name}:
            yield action, name if name.startswith("arn:") else f"{arn}function:{name}"
        case _:
            yield action, "*"


def _s3_needs(action, params):
    bucket = f"arn:aws:s3:::{params['Bucket']}"
    if action == "DeleteObjects":
        yield from (("DeleteObject", f"{bucket}/{o['Key']}") for o in params["Delete"]["Objects"])
    else:
        yield action, f"{bucket}/{params['Key']}" if "Key" in params else bucket
    if action == "DeleteObject" and "IfMatch" in params:
        yield "GetObject", f"{bucket}/{params['Key']}"
    if source := params.get("CopySource"):
        path = source if isinstance(source, str) else f"{source['Bucket']}/{source['Key']}"
        yield "GetObject", f"arn:aws:s3:::{path}"

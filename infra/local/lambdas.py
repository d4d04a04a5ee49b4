"""Stands in for the Lambda service, for the functions that others call: plugins and history."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from infra.local.runtime import PAYLOAD_BYTES
from infra.local.template import ACCOUNT, REGION
from infra.local.wire import Reply, to_json

_OPERATION = re.compile(r"/2015-03-31/functions/([^/]+)/(invocations|configuration)")


@dataclass
class LocalFunction:
    handler: Callable[[Any], Any]
    """Given the event. What it raises reaches the caller as a function error."""
    state: str = "Active"
    last_update_status: str = "Successful"
    reason: str = ""
    """Why the state or the last update is Failed."""
    revision: str = "1"
    timeout: int = 300
    throttled: bool = False


class LocalFunctions(dict[str, LocalFunction]):
    """By function name."""

    def answer(self, request: Any, *, only_known: bool = False) -> Reply | None:
        """The reply to Invoke or GetFunctionConfiguration; None for any other request."""
        operation = _OPERATION.fullmatch(urlsplit(request.url).path)
        if not operation:
            return None
        name = unquote(operation[1]).rpartition("function:")[2].partition(":")[0]
        arn = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{name}"
        if name not in self and only_known:
            return None
        if name not in self:
            return _error(404, "ResourceNotFoundException", f"Function not found: {arn}")
        if operation[2] == "invocations":
            return _invoke(self[name], request.body or b"{}")
        return Reply.of_json(200, _configuration(self[name], name, arn))


def _configuration(function: LocalFunction, name: str, arn: str) -> dict[str, object]:
    reasons = {"StateReason": function.reason, "LastUpdateStatusReason": function.reason}
    return {
        "FunctionName": name,
        "FunctionArn": arn,
        "State": function.state,
        "LastUpdateStatus": function.last_update_status,
        "RevisionId": function.revision,
        "CodeSha256": function.revision,
        "Timeout": function.timeout,
        **(reasons if function.reason else {}),
    }


def _invoke(function: LocalFunction, payload: bytes) -> Reply:
    if function.throttled:
        return _error(429, "TooManyRequestsException", "Rate Exceeded.")
    if function.state != "Active":
        message = f"The function is currently in the following state: {function.state}"
        return _error(409, "ResourceConflictException", message)
    if len(payload) > PAYLOAD_BYTES:
        message = f"Request must be smaller than {PAYLOAD_BYTES} bytes"
        return _error(413, "RequestEntityTooLargeException", message)
    try:
        result = to_json(function.handler(json.loads(payload)))
    except Exception as error:
        return _function_error(type(error).__name__, str(error))
    if len(result) > PAYLOAD_BYTES:
        message = "Response payload size exceeded maximum allowed payload size"
        return _function_error("Function.ResponseSizeTooLarge", message)
    return Reply(200, body=result)


def _function_error(kind: str, message: str) -> Reply:
    failure = {"errorType": kind, "errorMessage": message}
    return Reply.of_json(200, failure, {"x-amz-function-error": "Unhandled"})


def _error(status: int, code: str, message: str) -> Reply:
    return Reply.of_json(status, {"message": message}, {"x-amzn-errortype": code})

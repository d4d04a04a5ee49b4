"""The plugin.py of a plugin that does what the example does not. It runs under the SDK."""

import os
import time

from deltafi.action import Join, TimedIngressAction, TransformAction
from deltafi.plugin import Plugin, PluginCoordinates
from deltafi.result import (
    ChildTransformResult,
    IngressResult,
    IngressResultItem,
    TransformResult,
    TransformResults,
)
from pydantic import BaseModel


class Action(TransformAction):
    def __init__(self):
        super().__init__(type(self).__name__)


class Reverse(Action):
    def transform(self, context, params, given):
        print("An action may print")
        data = given.first_content().load_bytes()
        TransformResult(context).save_string_content("never returned", "unused", "text/plain")
        result = TransformResult(context).add_metadata("size", len(data)).log_warning("Reversed")
        result.save_byte_content(data[::-1], "out", "application/octet-stream", {"reversed"})
        return result.save_string_content("", "Årsbok 日本語", "text/plain")


class How(BaseModel):
    how: str


class Fail(Action):
    def param_class(self):
        return How

    def transform(self, context, params, given):
        return {
            "metadata": lambda: given.get_metadata("absent"),
            "content": lambda: given.content_at(2),
            "nothing": lambda: None,
            "no children": lambda: TransformResults(context),
            "die": lambda: os._exit(3),
            "hang": lambda: time.sleep(60),
        }[params.how]()


class Slice(Action):
    def transform(self, context, params, given):
        content, results = given.first_content(), TransformResults(context)
        for offset in range(content.get_size()):
            child = ChildTransformResult(context, str(offset)).add_metadata("pad", "x" * 500)
            results.add_result(child.add_content(content.subcontent(offset, 1)))
        return results


class Count(Action, Join):
    def transform(self, context, params, given):
        return TransformResult(context).add_metadata("parents", len(given.content))


class Poll(TimedIngressAction):
    def __init__(self):
        super().__init__("Poll")

    def ingress(self, context, params):
        if context.memo == "fail":
            raise OSError("The feed is down")
        item = IngressResultItem(context, "feed.txt").add_metadata("after", context.memo or "")
        result = IngressResult(context).add_item(
            item.save_string_content("news", "a", "text/plain")
        )
        result.memo = item.did
        return result


if __name__ == "__main__":
    coordinates = PluginCoordinates("com.example", "awkward", "1")
    Plugin("Awkward", "Awkward", coordinates, actions=[Reverse, Fail, Slice, Count, Poll]).run()

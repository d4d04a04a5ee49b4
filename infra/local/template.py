"""Reads template.yaml as CloudFormation would, as far as the local stack needs."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

REGION = "us-east-1"
ACCOUNT = "123456789012"
STACK_NAME = "deltafiles"

# A wheel carries template.yaml and examples/ in this package; a checkout has them at its top.
_HERE = Path(__file__).parent
PROJECT = _HERE / "bundled" if (_HERE / "bundled").is_dir() else _HERE.parents[1]

TABLE = "AWS::DynamoDB::Table"
BUCKET = "AWS::S3::Bucket"
QUEUE = "AWS::SQS::Queue"
TOPIC = "AWS::SNS::Topic"
FUNCTION = "AWS::Serverless::Function"

_ARNS = {
    TABLE: f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/",
    BUCKET: "arn:aws:s3:::",
    QUEUE: f"arn:aws:sqs:{REGION}:{ACCOUNT}:",
    FUNCTION: f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:",
}


class _Loader(yaml.SafeLoader):
    """Reads a short form such as `!Ref X` as the pair `("Ref", "X")`."""


def _intrinsic(loader: _Loader, name: str, node: yaml.Node) -> tuple[str, Any]:
    if isinstance(node, yaml.SequenceNode):
        return name, loader.construct_sequence(node, deep=True)
    return name, node.value


_Loader.add_multi_constructor("!", _intrinsic)


@cache
def _document() -> Any:
    return yaml.load((PROJECT / "template.yaml").read_bytes(), _Loader)


def physical_name(logical_id: str) -> str:
    """ActionsQueue is deltafiles-actions-queue."""
    return STACK_NAME + re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", logical_id)


class Template:
    def __init__(self, endpoint_url: str, parameters: Mapping[str, object]) -> None:
        self._document = _document()
        self._endpoint_url = endpoint_url
        declared = self._document["Parameters"]
        if unknown := parameters.keys() - declared.keys():
            raise ValueError(f"template.yaml has no parameter {', '.join(sorted(unknown))}")
        self._references: dict[str, Any] = {
            "AWS::StackName": STACK_NAME,
            "AWS::Region": REGION,
            "AWS::AccountId": ACCOUNT,
            "AWS::Partition": "aws",
            "AWS::NoValue": None,
        }
        for name, declaration in declared.items():
            value = str(parameters.get(name, declaration["Default"]))
            is_list = declaration["Type"] == "CommaDelimitedList"
            self._references[name] = value.split(",") if is_list else value

    def resources(self, kind: str) -> dict[str, Any]:
        """The properties of each resource of one type, by logical id, with references resolved."""
        return {
            logical_id: self._resolve(resource.get("Properties", {}))
            for logical_id, resource in self._document["Resources"].items()
            if resource["Type"] == kind
        }

    def environment(self) -> dict[str, str]:
        variables = self._document["Globals"]["Function"]["Environment"]["Variables"]
        variables = self._resolve(variables)
        for function in self.resources(FUNCTION).values():  # here they all share one process
            variables |= function.get("Environment", {}).get("Variables", {})
        return {k: str(v) for k, v in variables.items() if v is not None}

    def ref(self, name: str) -> Any:
        if name in self._references:
            return self._references[name]
        if self._document["Resources"][name]["Type"] == QUEUE:
            return f"{self._endpoint_url}/{ACCOUNT}/{physical_name(name)}"
        if self._document["Resources"][name]["Type"] == TOPIC:
            return f"arn:aws:sns:{REGION}:{ACCOUNT}:{physical_name(name)}"
        return physical_name(name)

    def _attribute(self, path: str) -> str:
        logical_id, attribute = path.split(".")
        prefix = _ARNS.get(self._document["Resources"][logical_id]["Type"], "")
        return (prefix if attribute.endswith("Arn") else "") + physical_name(logical_id)

    def _resolve(self, node: Any) -> Any:
        match node:
            case dict():
                return {key: self._resolve(value) for key, value in node.items()}
            case list():
                return [value for item in node if (value := self._resolve(item)) is not None]
            case tuple((name, argument)):
                return self._call(name, self._resolve(argument) if name != "If" else argument)
        return node

    def _call(self, name: str, argument: Any) -> Any:
        match name, argument:
            case "Ref", str():
                return self.ref(argument)
            case "GetAtt", str():
                return self._attribute(argument)
            case "Sub", str():
                return self._substitute(argument, {})
            case "Sub", [text, variables]:
                return self._substitute(text, variables)
            case "If", [condition, then, otherwise]:
                holds = self._resolve(self._document["Conditions"][condition])
                return self._resolve(then if holds else otherwise)
            case "Equals", [left, right]:
                return left == right
            case "Not", [value]:
                return not value
            case "Join", [separator, values]:
                return separator.join(values)
            case "Split", [separator, text]:
                return text.split(separator)
        raise NotImplementedError(f"The local stack cannot evaluate !{name} {argument}")

    def _substitute(self, text: str, variables: Mapping[str, str]) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1]
            if name in variables:
                return variables[name]
            return self._attribute(name) if "." in name else str(self.ref(name))

        return re.sub(r"\$\{(.+?)\}", value, text)

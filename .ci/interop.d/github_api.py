"""Holds calls and replies to GitHub's own description of its REST API, from the package @octokit/openapi."""

import json
import re
from pathlib import Path
from typing import Any

TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}


class GitHubApi:
    def __init__(self, file: Path) -> None:
        self.description = json.loads(file.read_text())

    def resolved(self, node: Any) -> Any:
        while "$ref" in node:
            path = node["$ref"].split("/")[1:]
            node = self.description
            for key in path:
                node = node[key]
        return node

    def mismatches(self, value: Any, schema: Any, place: str) -> list[str]:
        """A reply may leave fields out. Each that it has must be described, with its type."""
        schema = self.resolved(schema)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return min((self.mismatches(value, choice, place) for choice in choices), key=len)
        if value is None:
            return [] if schema.get("nullable") else [f"{place} is never null"]
        if schema.get("type") != TYPES[type(value)] or value not in schema.get("enum", [value]):
            return [f"{place} cannot be {value!r}"]
        found = []
        if isinstance(value, list):
            for entry in value:
                found += self.mismatches(entry, schema["items"], place)
        if isinstance(value, dict):
            for key, entry in value.items():
                own = schema["properties"].get(key)
                found += self.mismatches(entry, own, f"{place}.{key}") if own else [f"{place} has no {key}"]
        return found

    def faults(self, method: str, path: str, query: dict[str, str], sent: Any, status: int, reply: Any) -> list[str]:
        known = [name for name in self.description["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", name), path)]
        operations = [self.description["paths"][name].get(method.lower()) for name in known]
        operation = next(filter(None, operations), None)
        if operation is None:
            return [f"there is no {method} {path}"]
        names = {self.resolved(parameter)["name"] for parameter in operation["parameters"]}
        found = [f"{path} takes no {name}" for name in query.keys() - names]
        if sent:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            found += self.mismatches(sent, schema, f"{method} {path}")
            found += [f"{method} {path} needs {name}" for name in schema.get("required", []) if name not in sent]
        response = self.resolved(operation["responses"][str(status)])
        return found + self.mismatches(reply, response["content"]["application/json"]["schema"], path)

#!/usr/bin/env python3
"""Writes the types of both SDKs from the OpenAPI document of a built daemon.

Usage: build/venv/bin/python scripts/sdk_types.py [FOLDER OF THE PROGRAMS]
"""

import json
import keyword
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT = Path(__file__).parents[1]
NOTICE = "The objects of the API. scripts/sdk_types.py writes this file from /openapi.json."
PYTHON_HEAD = f'''"""{NOTICE}"""

from os import PathLike
from typing import Any, Literal, NotRequired, TypedDict
'''

# The SDKs have these, and all that they refer to.
ROOTS = [
    "Proposal",
    "EnvironmentRequest",
    "EnvironmentUpdate",
    "ForkRequest",
    "Observation",
    "OperationRecord",
    "OperationSummary",
    "Explanation",
    "EnvironmentRecord",
    "SnapshotRecord",
    "ProfileRequest",
    "ProfileRecord",
    "ProfileExport",
    "FileEntry",
    "FileEvent",
    "Task",
    "RunReport",
    "Approval",
    "CapabilityOutline",
]


@dataclass(frozen=True)
class Language:
    plain: dict[str | None, str]
    literal: str
    separator: str
    array: str
    mapping: str

    def type_of(self, schema: Schema) -> str:
        if "$ref" in schema:
            return name_in(schema["$ref"])
        if choices := choices_of(schema):
            return " | ".join(map(self.type_of, choices))
        if "const" in schema or "enum" in schema:
            values = schema.get("enum") or [schema["const"]]
            return self.literal.format(self.separator.join(map(json.dumps, values)))
        if schema.get("type") == "array":
            return self.array.format(self.type_of(schema["items"]))
        if schema.get("type") == "object":
            return self.mapping.format(self.type_of(schema.get("additionalProperties") or {}))
        return self.plain[schema.get("type")]


KINDS = ["string", "integer", "number", "boolean", "null", None]
PYTHON = Language(
    dict(zip(KINDS, ["str", "int", "float", "bool", "None", "Any"], strict=True)),
    literal="Literal[{}]",
    separator=", ",
    array="list[{}]",
    mapping="dict[str, {}]",
)
TYPESCRIPT = Language(
    dict(zip(KINDS, ["string", "number", "number", "boolean", "null", "unknown"], strict=True)),
    literal="{}",
    separator=" | ",
    array="Array<{}>",
    mapping="Record<string, {}>",
)


def choices_of(schema: Schema) -> list[Schema]:
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    return [*schema.get("anyOf", []), *schema.get("oneOf", [])]


def name_in(reference: str) -> str:
    return reference.rpartition("/")[2]


def references(value: object) -> Iterator[str]:
    if isinstance(value, dict) and "$ref" in value:
        yield name_in(value["$ref"])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)


def schemas_of(document: Schema) -> dict[str, Schema]:
    """Each after those that it refers to."""
    schemas = document["components"]["schemas"]
    found: dict[str, Schema] = {}

    def add(names: Iterable[str]) -> None:
        for name in names:
            if name not in found:
                add(references(schemas[name]))
                found[name] = schemas[name]

    add(ROOTS)
    return found


def fields_of(struct: Schema, language: Language) -> Iterator[tuple[str, str, bool]]:
    """The name and the type of each, and whether it is optional."""
    is_request = struct.get("additionalProperties") is False
    for key, schema in struct["properties"].items():
        text = language.type_of(schema)
        # In a request, null only says the same as leaving the field out.
        if is_request:
            text = text.removesuffix(f" | {language.plain['null']}")
        if is_request and key == "workspace" and language is PYTHON:
            text += " | PathLike[str]"
        yield key, text, key not in struct.get("required", [])


def python_type(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"{name} = {PYTHON.type_of(schema)}\n"
    types = {
        key: f"NotRequired[{text}]" if is_optional else text
        for key, text, is_optional in fields_of(schema, PYTHON)
    }
    if any(map(keyword.iskeyword, types)):
        members = "".join(f'"{key}": {text},' for key, text in types.items())
        return f'{name} = TypedDict("{name}", {{{members}}})\n'
    lines = "".join(f"    {key}: {text}\n" for key, text in types.items())
    return f"class {name}(TypedDict):\n{lines}"


def typescript_type(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"export type {name} = {TYPESCRIPT.type_of(schema)};\n"
    lines = "".join(
        f"  {key}{'?' * is_optional}: {text};\n"
        for key, text, is_optional in fields_of(schema, TYPESCRIPT)
    )
    return f"export interface {name} {{\n{lines}}}\n"


def files_for(document: Schema) -> dict[Path, str]:
    schemas = schemas_of(document).items()
    python = [PYTHON_HEAD, *starmap(python_type, schemas)]
    typescript = [f"// {NOTICE}\n", *starmap(typescript_type, schemas)]
    formatter = [sys.executable, "-m", "ruff", "format", "-"]
    module = subprocess.check_output(formatter, input="\n".join(python), text=True, cwd=ROOT)
    return {
        ROOT / "sdk/python/provost_sdk/types.py": module,
        ROOT / "sdk/typescript/types.d.ts": "\n".join(typescript),
    }


def fetch_document(programs: Path) -> Schema:
    with tempfile.TemporaryDirectory() as home:

        def output(*words: str | Path) -> bytes:
            return subprocess.check_output(
                words, env={"PATH": os.environ["PATH"], "PROVOST_HOME": home}
            )

        output(programs / "provost", "daemon", "start")
        try:
            socket = f"{home}/provost.sock"
            text = output("curl", "-sSf", "--unix-socket", socket, "http://localhost/openapi.json")
        finally:
            output(programs / "provost", "daemon", "stop")
    document: Schema = json.loads(text)
    return document


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/bin"
    for path, content in files_for(fetch_document(folder.resolve())).items():
        path.write_text(content, encoding="utf-8")

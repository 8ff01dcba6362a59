"""Writes docs/job-operations.md from the comments in the protos.

The job files' schema says which fields a file may set, and the names of results and choices.
"""

import functools
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/job-operations.md"
SCHEMA = json.loads((ROOT / "deploy/workflows/job.schema.json").read_text())["$defs"]
# The message of each operation.
OPERATIONS: dict[str, str] = {
    name: field["$ref"].removeprefix("#/$defs/")
    for name, field in sorted(SCHEMA["step"]["properties"].items())
    if name not in ("as", "precision")
}
PLAIN_TYPES = {
    "boolean": "true or false",
    "integer": "integer",
    "number": "number",
    "string": "text",
    "Number": "number, real or complex",
    "Operand": "[matrix](jobs.md#the-file)",
}
REPORT_FIELDS = {
    "residual": "[verifying results](algorithms/verify.md)",
    "diagnoses": "the report's [diagnoses](api.md#diagnosis)",
}
OPENING = """\
# Operations of job files

<!-- `./dev env python tools/job_operations.py` writes this page from the protos. -->

This page lists what a step of a [job file](jobs.md) can do, with each operation's fields and
results. A field that you leave out is absent, 0 or false. Name a single result with `as: NAME`, and
several with a mapping such as `as: {w: energies, v: states}`.
"""


def page() -> str:
    """The page as it should be."""
    lines = [OPENING, "| Operation | Is |", "|---|---|"]
    lines += [_row(_link(message), _text("Step", name)) for name, message in OPERATIONS.items()]
    lines += ["", "## Operations"]
    for name, message in OPERATIONS.items():
        lines += _message(f"`{name}`", message, _results(name))
    parts = sorted({part for message in OPERATIONS.values() for part in _parts(message)})
    lines += ["", "## Mappings"]
    for part in parts:
        lines += [] if "enum" in SCHEMA[part] else _message(_title(part), part, [])
    lines += ["", "## Choices"]
    for part in parts:
        lines += _choice(part) if "enum" in SCHEMA[part] else []
    return "\n".join(lines) + "\n"


def _fields(message: str) -> Iterator[tuple[str, str, bool]]:
    """Each field's name, its type, and whether it is a list."""
    for name, field in SCHEMA[message].get("properties", {}).items():
        one = field.get("items", field)
        yield name, one.get("type") or one["$ref"].removeprefix("#/$defs/"), "items" in field


def _parts(message: str) -> Iterator[str]:
    """The messages and enums inside a message that need a section."""
    for _, kind, _ in _fields(message):
        if kind not in PLAIN_TYPES:
            yield kind
            yield from _parts(kind)


def _results(operation: str) -> list[str]:
    if rule := SCHEMA["step"]["dependentSchemas"].get(operation):
        names = rule["properties"]["as"]["propertyNames"]["enum"]
        return ["", "Results, in order: " + ", ".join(f"`{name}`" for name in names) + "."]
    return []


def _message(title: str, message: str, results: list[str]) -> list[str]:
    lines = ["", f"### {title}", "", _text(message), *results]
    lines += ["", "| Field | Takes | Meaning |", "|---|---|---|"]
    for name, kind, is_list in _fields(message):
        takes = ("list of " if is_list else "") + (PLAIN_TYPES.get(kind) or _link(kind))
        lines.append(_row(f"`{name}`", takes, _text(message, name)))
    return lines


def _choice(enum: str) -> list[str]:
    lines = ["", f"### {_title(enum)}", "", _text(enum), "", "| Value | Meaning |", "|---|---|"]
    default, *values = (_text(enum, value) for value in _comments()[enum] if value)
    for name, text in zip(SCHEMA[enum]["enum"], values, strict=True):
        lines.append(_row(f"`{name}`", text))
    return [*lines, _row("Left out", default)] if default else lines


def _title(name: str) -> str:
    return re.sub(r"(?<=.)[A-Z]", lambda capital: " " + capital[0].lower(), name)


def _link(name: str) -> str:
    """To the section of a message or an enum."""
    for operation, message in OPERATIONS.items():
        if message == name:
            return f"[`{operation}`](#{operation})"
    words = _title(name).lower()
    return f"[{words}](#{words.replace(' ', '-')})"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _text(name: str, member: str = "") -> str:
    """A comment in a job file's words, where an output is what the job stores."""
    text = " ".join(_comments()[name][member].split())
    text = re.sub(r"\boutput(s?)\b", r"result\1", text)
    for field, link in REPORT_FIELDS.items():
        text = text.replace(f"`StepReport.{field}`", link)
    return re.sub(
        r"`([A-Z]\w+)`", lambda cited: _link(cited[1]) if cited[1] in SCHEMA else cited[0], text
    )


@functools.cache
def _comments() -> dict[str, dict[str, str]]:
    """For each message and enum, the comments of its fields or values, and its own under ""."""
    flags = ["--include_imports", "--include_source_info", "--descriptor_set_out=/dev/stdout"]
    command = ["protoc", *flags, "tilewise/v1/job.proto"]
    compiled = subprocess.run(command, cwd=ROOT / "proto", check=True, stdout=subprocess.PIPE)
    comments = {}
    for file in FileDescriptorSet.FromString(compiled.stdout).file:
        # A location's path is a field number and a position, for each level of the file's proto.
        at = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
        messages = {each.name: [one.name for one in each.field] for each in file.message_type}
        enums = {each.name: [one.name for one in each.value] for each in file.enum_type}
        kinds = {file.MESSAGE_TYPE_FIELD_NUMBER: messages, file.ENUM_TYPE_FIELD_NUMBER: enums}
        for kind, types in kinds.items():
            for i, (name, members) in enumerate(types.items()):
                comments[name] = {member: at[kind, i, 2, j] for j, member in enumerate(members)}
                comments[name][""] = at[kind, i]
    return comments


if __name__ == "__main__":
    PAGE.write_text(page())

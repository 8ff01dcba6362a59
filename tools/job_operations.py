"""Writes docs/job-operations.md from the comments in the protos.

The job files' schema says which fields a file may set, and the names of results and choices.
"""

import functools
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tilewise.v1.job_pb2 import Step

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/job-operations.md"
SCHEMA = json.loads((ROOT / "deploy/workflows/job.schema.json").read_text())["$defs"]
OPERATIONS = {
    field.name: field
    for field in sorted(Step.DESCRIPTOR.fields, key=lambda field: field.name)
    if field.containing_oneof and field.name in SCHEMA["step"]["properties"]
}
# A job file has a short form for these, which jobs.md explains.
SHORT_FORMS = {"Operand": "[matrix](jobs.md#the-file)", "Number": "number, real or complex"}
SCALARS = {"boolean": "true or false", "integer": "integer", "number": "number", "string": "text"}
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
    lines += [f"| [`{name}`](#{name}) | {_cell(field)} |" for name, field in OPERATIONS.items()]
    lines += ["", "## Operations"]
    for name, field in OPERATIONS.items():
        lines += _message(f"`{name}`", field.message_type, _results(name))
    parts = {part.name: part for field in OPERATIONS.values() for part in _parts(field)}
    mappings = sorted(name for name, part in parts.items() if isinstance(part, Descriptor))
    lines += ["", "## Mappings"]
    for name in mappings:
        lines += _message(_title(name), parts[name], [])
    lines += ["", "## Choices"]
    for name in sorted(parts.keys() - mappings):
        lines += _choice(parts[name])
    return "\n".join(lines) + "\n"


def _parts(field: FieldDescriptor) -> Iterator[Descriptor | EnumDescriptor]:
    """The messages and enums inside a field's message."""
    for inner in field.message_type.fields:
        if inner.enum_type:
            yield inner.enum_type
        elif inner.message_type and inner.message_type.name not in SHORT_FORMS:
            yield inner.message_type
            yield from _parts(inner)


def _results(operation: str) -> list[str]:
    if rule := SCHEMA["step"]["dependentSchemas"].get(operation):
        names = rule["properties"]["as"]["propertyNames"]["enum"]
        return ["", "Results, in order: " + ", ".join(f"`{name}`" for name in names) + "."]
    return []


def _message(title: str, message: Descriptor, results: list[str]) -> list[str]:
    writable = SCHEMA[message.name].get("properties", {})
    fields = [message.fields_by_name[name] for name in writable]
    rows = [f"| `{field.name}` | {_kind(field)} | {_cell(field)} |" for field in fields]
    table = ["", "| Field | Takes | Meaning |", "|---|---|---|", *rows] if rows else []
    return ["", f"### {title}", "", _text(message.full_name), *results, *table]


def _choice(enum: EnumDescriptor) -> list[str]:
    default, *values = (_text(f"{enum.full_name}.{value.name}") for value in enum.values)
    names = SCHEMA[enum.name]["enum"]
    rows = [f"| `{name}` | {text} |" for name, text in zip(names, values, strict=True)]
    rows += [f"| Left out | {default} |"] if default else []
    heading = ["", f"### {_title(enum.name)}", "", _text(enum.full_name)]
    return [*heading, "", "| Value | Meaning |", "|---|---|", *rows]


def _kind(field: FieldDescriptor) -> str:
    schema = SCHEMA[field.containing_type.name]["properties"][field.name]
    one = schema.get("items", schema)
    if "$ref" in one:
        name = one["$ref"].rpartition("/")[2]
        kind = SHORT_FORMS.get(name) or _link(name)
    else:
        kind = SCALARS[one["type"]]
    return f"list of {kind}" if "items" in schema else kind


def _title(name: str) -> str:
    return re.sub(r"(?<=.)[A-Z]", lambda capital: " " + capital[0].lower(), name)


def _link(name: str) -> str:
    """To the section of a message or an enum."""
    for operation, field in OPERATIONS.items():
        if field.message_type.name == name:
            return f"[`{operation}`](#{operation})"
    words = _title(name).lower()
    return f"[{words}](#{words.replace(' ', '-')})"


def _cell(field: FieldDescriptor) -> str:
    return _text(field.full_name).replace("|", r"\|")


def _text(full_name: str) -> str:
    """A comment in a job file's words, where an output is what the job stores."""
    text = " ".join(_comments().get(full_name, "").split())
    text = re.sub(r"\boutput(s?)\b", r"result\1", text)
    text = text.replace("`StepReport.residual`", "[verifying results](algorithms/verify.md)")
    return re.sub(
        r"`([A-Z]\w+)`", lambda name: _link(name[1]) if name[1] in SCHEMA else name[0], text
    )


@functools.cache
def _comments() -> dict[str, str]:
    """The comment above each message, field, enum and value, by its full name."""
    flags = ["--include_imports", "--include_source_info", "--descriptor_set_out=/dev/stdout"]
    command = ["protoc", *flags, "tilewise/v1/job.proto"]
    compiled = subprocess.run(command, cwd=ROOT / "proto", check=True, stdout=subprocess.PIPE)
    comments = {}
    for file in FileDescriptorSet.FromString(compiled.stdout).file:
        # A location's path is a field number and a position, for each level of the file's proto.
        at = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
        kinds = {
            file.MESSAGE_TYPE_FIELD_NUMBER: [(each, each.field) for each in file.message_type],
            file.ENUM_TYPE_FIELD_NUMBER: [(each, each.value) for each in file.enum_type],
        }
        for kind, types in kinds.items():
            for i, (each, members) in enumerate(types):
                name = f"{file.package}.{each.name}"
                comments[name] = at[kind, i]
                comments |= {
                    f"{name}.{one.name}": at[kind, i, 2, j] for j, one in enumerate(members)
                }
    return comments


if __name__ == "__main__":
    PAGE.write_text(page())

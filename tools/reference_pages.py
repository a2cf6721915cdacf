"""The reference pages of the scenario and the result, made from their documents."""

import json
from collections.abc import Iterator
from typing import Any

from simcore import Result, Scenario

Schema = dict[str, Any]

_SCENARIO = """# Scenario

A scenario is a YAML or JSON document with everything that one forecast depends on. A field's name carries its unit:
`_s`, `_us`, `_bytes`, and `_gbps` for 10^9 bit/s. An unknown key is an error that suggests the nearest known one. What
is left out takes a default, which the result lists under `assumptions`. [scenario.schema.json](scenario.schema.json)
lets an editor check and complete a scenario.

Wherever a file is meant, `{file: PATH}` is a path relative to the scenario's own file (command line and library only)
and `{upload: ID}` is an earlier upload. A format is told by content, never by name, and gzip is transparent.

| file | page |
|---|---|
| SimAI and AICB workloads | [SimAI workload files](layer-tables.md) |
| Megatron, torchtitan and DeepSpeed configurations | [Launch configurations](launch-configurations.md) |
| Chakra and PyTorch profiler traces, ASTRA-sim networks | [Traces](../models/traces.md) |
| topologies and bus-bandwidth tables | [Clusters](clusters.md) |
"""
_RESULT = """# Result

A result is a pure function of the scenario, its files and `engine_version`: it holds no clock, host or job id. Later
releases add fields and remove none. A section that does not apply to the workload is null.

A finding is `info`, a `warning` about the input (which `options.strict` turns into a refusal), or an `error` that would
stop the real job. A refusal is `{code, message, file, line, field}`.
"""


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rsplit("/", 1)[1]
        return "any" if name == "JsonValue" else f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(_type(choice) for choice in choices if choice.get("type") != "null")
    if words := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " ".join(f"`{word}`" for word in words)
    if isinstance(schema.get("items"), dict):
        return f"list of {_type(schema['items'])}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map to {_type(schema['additionalProperties'])}"
    return str(schema.get("type", "any"))


def _references(schema: object) -> Iterator[str]:
    if isinstance(schema, dict) and "$ref" in schema:
        yield schema["$ref"].rsplit("/", 1)[1]
    elif isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(child)


def _sections(name: str, schema: Schema, unwritten: dict[str, Schema], inputs: bool) -> Iterator[str]:
    """A table for this document, then for each that it holds, in the order of its fields."""
    rows = ["| field | type | meaning |", "|---|---|---|"]
    for field, facts in schema["properties"].items():
        meaning = " ".join(facts.get("description", "").split()).replace("|", "\\|")
        if inputs and field in schema.get("required", ()):
            meaning = f"Required. {meaning}"
        elif inputs and facts.get("default") not in (None, []):
            meaning += f" Default: `{json.dumps(facts['default']).strip(chr(34))}`."
        rows.append(f"| `{field}` | {_type(facts)} | {meaning.strip()} |")
    yield "\n\n".join(filter(None, (f"## {name}", schema.get("description"), "\n".join(rows)))) + "\n"
    for held in _references(schema["properties"]):
        if "properties" in unwritten.get(held, {}):
            yield from _sections(held, unwritten.pop(held), unwritten, inputs)


def _page(opening: str, schema: Schema, inputs: bool) -> str:
    sections = _sections("Top level", {**schema, "description": None}, dict(schema["$defs"]), inputs)
    return "\n".join([opening, *sections, "`python -m tools.write_reference` writes this page from the code.\n"])


def pages() -> dict[str, str]:
    return {
        "scenario.md": _page(_SCENARIO, Scenario.model_json_schema(), inputs=True),
        "result.md": _page(_RESULT, Result.model_json_schema(mode="serialization"), inputs=False),
    }

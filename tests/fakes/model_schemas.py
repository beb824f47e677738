"""What OpenAI, Anthropic and Gemini refuse in the tools of a request, in their own words."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

from tests.fakes.model_wires import Refusal

UNIONS = {"oneOf", "anyOf", "allOf"}


def check_tools(request, rules):
    tools = [tool.get("function", tool) for tool in request.body.get("tools", ())]
    vendor = rules.schemas or ("anthropic" if request.wire == "messages" else "openai")
    if vendor == "openai" and len(tools) > 128:
        message = (
            "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array"
        )
        return Refusal(f"{message} with length {len(tools)} instead.", 400, "array_above_max_length", "tools")
    for place, tool in enumerate(tools):
        if not (fault := schema_fault(vendor, tool.get("parameters", tool.get("input_schema")))):
            continue
        if vendor == "anthropic":
            return Refusal(f"tools.{place}.custom.input_schema{fault}")
        if vendor == "gemini":
            return Refusal(
                f"* GenerateContentRequest.tools[0].function_declarations[{place}].parameters{fault}"
            )
        message, param = (
            f"Invalid schema for function '{tool['name']}': {fault}",
            f"tools[{place}].parameters",
        )
        return Refusal(message, code="invalid_function_parameters", param=param)
    return None


def schema_fault(vendor, schema):
    return _first_fault(vendor, json.dumps(schema))


@cache  # the same tools come with every request
def _first_fault(vendor, text):
    faults = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini, "xai": _xai}[vendor]
    return next(faults(json.loads(text)), None)


def _openai(schema):
    if schema.get("type") != "object" or schema.keys() & {*UNIONS, "enum", "const", "not"}:
        barred = "'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not'"
        yield f"schema must have type 'object' and not have {barred} at the top level."
    for path, node in _nodes(schema):
        if node.get("type") == "array" and "items" not in node:
            yield f"In context=({path}), array schema missing items."
    if fault := _invalid(schema):
        yield fault


def _xai(schema):
    """The real server takes an object that names no fields, but its model can then write only {} there."""
    yield from _openai(schema)
    for path, node in _nodes(schema):
        if path and node.get("type") == "object" and not node.keys() & {"properties", "additionalProperties"}:
            yield f"In context=({path}), object schema can only be filled with {{}}."


def _anthropic(schema):
    if schema.get("type") != "object":
        yield ".type: Input should be 'object'"
    if schema.keys() & UNIONS:
        yield ": input_schema does not support oneOf, allOf, or anyOf at the top level"
    if _invalid(schema):
        yield ": JSON schema is invalid. It must match JSON Schema draft 2020-12"
    for _, node in _nodes(schema):
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in node.get("properties", ())):
            yield ".properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"


def _gemini(schema):
    if schema.get("type") != "object" or schema.keys() & UNIONS:
        yield ": parameters schema should be of type OBJECT"
    for path, node in _nodes(schema):
        if isinstance(node.get("type"), list):
            yield f'{path}: Unknown name "type": Proto field is not repeating, cannot start list.'
        if not all(isinstance(value, str) for value in node.get("enum", ())):
            yield f"{path}.enum[0]: Invalid value (TYPE_STRING)"
        items = node.get("items")
        if node.get("type") == "array" and not (isinstance(items, dict) and items.keys() & {"type", "anyOf"}):
            yield f"{path}.items: missing field."
        for name in node.keys() & {"$ref", "const", "prefixItems"}:
            yield f'{path}: Unknown name "{name}": Cannot find field.'
        if set(node.get("required", ())) - set(node.get("properties", ())):
            yield f"{path}.required[0]: property is not defined"


def _invalid(schema):
    errors = Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema)
    return next((error.message for error in errors), None)


def _nodes(node, path=""):
    if not isinstance(node, dict):
        return
    yield path, node
    for key in ("properties", "$defs"):
        for name, child in node.get(key, {}).items():
            yield from _nodes(child, f"{path}.{key}[{name}]")
    for key in ("items", "additionalProperties", *sorted(UNIONS)):
        for child in node[key] if isinstance(node.get(key), list) else [node.get(key)]:
            yield from _nodes(child, f"{path}.{key}")

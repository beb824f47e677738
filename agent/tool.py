"""A tool, and the decorator that makes one of a typed function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack, get_type_hints, overload

from pydantic import ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from agent.transcript import Entry

Arguments = dict[str, Any]


class ToolError(Exception):
    """A failure whose message is meant for the model."""


@dataclass(frozen=True, slots=True)
class Context:
    """Given to a function that has a parameter of this type. The model never sees that parameter."""

    transcript: Sequence[Entry] = ()
    progress: Callable[[str], None] = lambda text: None
    language: str = "en"  # the asker's
    env: Any = None  # whatever the application gave the agent


@dataclass(frozen=True, slots=True)
class Example:
    """One worked use of a tool, for models that learn the text protocol from examples."""

    question: str
    thought: str
    arguments: Arguments
    result: str
    answer: str


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of type object
    run: Callable[[Arguments, Context], Awaitable[str]]
    approval: bool | Callable[[Arguments, Context], bool] = False
    repeatable: bool = False  # safe to run again after a crash
    timeout: float = 60
    example: Example | None = None
    source: str = "built-in"

    def needs_approval(self, arguments: Arguments, context: Context) -> bool:
        return self.approval(arguments, context) if callable(self.approval) else self.approval


class Options(TypedDict, total=False):
    approval: bool | Callable[[Arguments, Context], bool]
    repeatable: bool
    timeout: float
    example: Example


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a typed function, sync or async. Its docstring describes it to the model."""
    if function is None:
        return lambda function: _from_function(function, options)
    return _from_function(function, options)


class _WithoutTitles(GenerateJsonSchema):
    """Titles only repeat the names, and every request would pay for them."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _from_function(function: Callable[..., Any], options: Options) -> Tool:
    name, description = function.__name__, inspect.getdoc(function)
    if not description:
        raise TypeError(f"The tool {name} needs a docstring: it tells the model what the tool is for.")
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"The tool {name} must take {parameter.name} as one named parameter.")
        if parameter.name not in hints:
            raise TypeError(f"The tool {name} needs a type for its parameter {parameter.name}.")
    context_names = [p.name for p in parameters if hints[p.name] is Context]
    fields: dict[str, Any] = {
        p.name: (hints[p.name], ... if p.default is p.empty else p.default)
        for p in parameters
        if p.name not in context_names
    }
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, protected_namespaces=())
    signature = create_model(name, __config__=config, **fields)
    schema = signature.model_json_schema(schema_generator=_WithoutTitles)
    del schema["title"], schema["additionalProperties"]

    async def run(arguments: Arguments, context: Context) -> str:
        try:
            values = dict(signature.model_validate(arguments)) | dict.fromkeys(context_names, context)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments. {faults}. It takes: {', '.join(fields) or 'nothing'}.") from None
        if inspect.iscoroutinefunction(function):
            value = await function(**values)
        else:
            value = await asyncio.to_thread(function, **values)
        return value if isinstance(value, str) else to_json(value, fallback=str).decode()

    return Tool(name, description, schema, run, **options)

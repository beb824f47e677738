"""A tool, and the decorator that makes one of a typed function."""

import asyncio
import contextvars
import inspect
import json
import re
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import Annotated, Any, Literal, TypedDict, TypeVar, Unpack, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from agent.errors import ToolError as ToolError
from agent.form import Form
from agent.transcript import Call, Entry, File, FormNeeded, Image
from agent.trust import Trust

Arguments = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Output:
    """Text and images for the model, and files for the person."""

    text: str
    files: tuple[File, ...] = ()
    images: tuple[Image, ...] = ()
    options: tuple[str, ...] = ()  # with these, `text` is a question for the asker, who gives the result
    note: str = ""  # as in a Result
    replaces: tuple[Call, ...] = ()  # as in a Result; undoing them is up to the application
    partial: bool = False  # as in a Result
    gist: str | None = None  # as in a Result; a tool gives it only if the context is `watched`
    form: Form | None = None  # for the asker; the tool is then run again, with `Context.filled`

    def plainest(self) -> "str | Output":
        """The text alone, if there is no more."""
        return self.text if self == Output(self.text) else self


def output_of(value: Any) -> Output:
    """The output for what a tool returned: text, a file, an image, a list of those, or else JSON."""
    if isinstance(value, Output):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    files = tuple(item for item in items if isinstance(item, File))
    images = tuple(item for item in items if isinstance(item, Image))
    if files or images:
        texts = (output_of(item).text for item in items if not isinstance(item, File | Image))
        return Output("\n".join(texts), files, images)
    return Output(value if isinstance(value, str) else to_json(value, fallback=str).decode())


@dataclass(frozen=True, slots=True)
class Context:
    """Given to a function that has a parameter of this type. The model never sees that parameter."""

    transcript: Sequence[Entry] = ()
    progress: Callable[[str], None] = lambda text: None
    language: str = "en"  # the asker's
    env: Any = None  # whatever the application gave the agent
    timezone: tzinfo | None = None  # the asker's; otherwise the machine's
    room: int = 0  # the tokens that this turn may take in a request, if known
    in_view: Trust = "model"  # whose words the model had read, beside the asker's, when it made the call
    quotes: Callable[[Trust], None] = lambda trust: None  # says that this one result holds such words too
    watched: bool = False  # the result will be compared with those of later calls
    # Who would fill in a form. It is the same only for one person in one conversation, and empty for nobody.
    respondent: str = ""
    filled: FormNeeded | None = None  # the form that this call last gave, with the asker's answers


@dataclass(frozen=True, slots=True)
class Use:
    """One call in an example. With no thought, it runs beside the call before it."""

    thought: str
    tool: str
    arguments: Arguments
    result: str


@dataclass(frozen=True, slots=True)
class Example:
    """A question worked through, for models that learn the text protocol from examples."""

    question: str
    uses: Sequence[Use]
    answer: str


class FormExample(Example):
    """Teaches only the text protocol's form. A model that is held to a schema would just copy its input."""


@dataclass(frozen=True)
class Tool:
    """Something that a model can call, with what the loop must know to run it safely."""

    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of type object
    run: Callable[[Arguments, Context], Awaitable[str | Output]]
    approval: bool | Callable[[Arguments, Context], bool] = False
    repeatable: bool = False  # safe to run again after a crash
    timeout: float = 60
    examples: Sequence[Example] = ()
    source: str = "built-in"
    trust: Trust = "unknown"  # whose words it returns
    # Whether it changes anything; None if nobody has said. Only a read runs twice in a turn unasked.
    writes: bool | None = None
    adds: bool | Callable[[Arguments], bool] = False  # this write only adds what is easily taken away
    guarded: bool = True  # outside text in view can make it wait: see agent.steering
    # What a built-in tool uses. One that uses no more than the web can run where nobody attends.
    reach: Literal["nothing", "web", "anything"] = "anything"
    worded: Callable[[Arguments], Arguments] | None = None  # gives the arguments as a person reads them
    guidance: str = ""  # how its source wants all its tools to be used; it joins the instructions once
    # Whether it runs code in a folder with the conversation's files: see agent.tools.workspace.
    opens_files: Callable[[], Awaitable[bool]] | None = None

    def __post_init__(self) -> None:
        if self.writes is None and self.repeatable:
            object.__setattr__(self, "writes", False)

    # Each request is measured several times, so these are written once.

    @cached_property
    def as_json(self) -> str:
        """The tool as a request with native calls lists it."""
        return json.dumps(self.described(), ensure_ascii=False, separators=(",", ":"))

    @cached_property
    def as_text(self) -> tuple[str, str]:
        """Two texts about as long as the tool and its examples are in a prompt."""
        listed = json.dumps((self.name, self.description, self.parameters), ensure_ascii=False)
        return listed, repr(self.examples)

    def described(self, schema_key: str = "parameters") -> dict[str, Any]:
        """The tool for a request. Its name stands in for an empty description, which Bedrock refuses."""
        return {"name": self.name, "description": self.description or self.name, schema_key: self.parameters}

    def needs_approval(self, arguments: Arguments, context: Context) -> bool:
        return self.approval(arguments, context) if callable(self.approval) else self.approval


class Options(TypedDict, total=False):
    """The fields of a `Tool` that `@tool` takes."""

    approval: bool | Callable[[Arguments, Context], bool]
    repeatable: bool
    trust: Trust
    writes: bool
    adds: bool | Callable[[Arguments], bool]
    reach: Literal["nothing", "web", "anything"]
    worded: Callable[[Arguments], Arguments]
    guarded: bool
    timeout: float
    examples: Sequence[Example]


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


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Like asyncio.to_thread, but a call that hangs neither takes a pool's worker nor holds up the exit."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    values: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            values.append(function(*args, **kwargs))
        except BaseException as error:
            errors.append(error)  # not through the future, which cannot carry a StopIteration
        done.set_result(None)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    await asyncio.wrap_future(done)
    if errors:
        raise errors[0]
    return values[0]


class _WithoutTitles(GenerateJsonSchema):
    """Titles only repeat the names, and every request would pay for them."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _from_function(function: Callable[..., Any], options: Options) -> Tool:
    name = function.__name__
    description = inspect.getdoc(function) or ""
    _check_declaration(name, description, options)
    signature = _Signature.of(function)

    async def run(arguments: Arguments, context: Context) -> str | Output:
        values = signature.validated(arguments) | dict.fromkeys(signature.context_names, context)
        if inspect.iscoroutinefunction(function):
            value = function(**values)
        else:
            value = await in_thread(function, **values)
        if inspect.isawaitable(value):  # a decorator can make an async function look like a plain one
            value = await value
        return output_of(value).plainest()

    made = Tool(name, description, signature.schema, run, **options)
    # What needs a person's consent is taken to have an effect.
    has_effect = made.adds or (made.approval and made.writes is None)
    return replace(made, writes=True) if has_effect else made


def _check_declaration(name: str, description: str, options: Options) -> None:
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise TypeError(f"Rename the tool {name}: model servers take up to 64 ASCII letters, digits and _.")
    if not description:
        raise TypeError(f"The tool {name} needs a docstring: it tells the model what the tool is for.")
    if options.get("trust", "unknown") not in get_args(Trust):
        raise TypeError(f"The trust of the tool {name} must be one of: {', '.join(get_args(Trust))}.")
    for example in options.get("examples", ()):
        if name not in (use.tool for use in example.uses):
            raise TypeError(f'The example "{example.question}" never uses {name}, the tool that it is for.')


@dataclass(frozen=True)
class _Signature:
    """A function's parameters: how the model is told of them, and how its arguments are checked."""

    validator: type[BaseModel]
    schema: dict[str, Any]
    context_names: list[str]  # the parameters that get the Context

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "_Signature":
        name = function.__name__
        hints = get_type_hints(function, include_extras=True)
        context_names = []
        fields: dict[str, Any] = {}
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"The tool {name} must take {key} as one named parameter.")
            if key not in hints:
                raise TypeError(f"The tool {name} needs a type for its parameter {key}.")
            if hints[key] is Context:
                context_names.append(key)
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            # Under an alias, since pydantic keeps names such as `json` and `schema` for itself.
            fields[f"field_{key}"] = (Annotated[hints[key], Field(alias=key)], default)
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        validator = create_model(name, __config__=config, **fields)
        schema = validator.model_json_schema(schema_generator=_WithoutTitles)
        del schema["title"], schema["additionalProperties"]
        return cls(validator, schema, context_names)

    def validated(self, arguments: Arguments) -> Arguments:
        """The values to call the function with. Raises ToolError."""
        given = {key: value for key, value in arguments.items() if not self._left_out(key, value)}
        try:
            values = self.validator.model_validate(given)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            names = ", ".join(self.schema["properties"]) or "nothing"
            raise ToolError(f"Bad arguments. {faults}. It takes: {names}.") from None
        return {key.removeprefix("field_"): value for key, value in values}

    def _left_out(self, key: str, value: Any) -> bool:
        """Models write null for an optional argument that they leave out, even if it cannot be null."""
        properties = self.schema["properties"]
        if value is not None or key not in properties or key in self.schema.get("required", ()):
            return False
        return {"type": "null"} not in properties[key].get("anyOf", ())

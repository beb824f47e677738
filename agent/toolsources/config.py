"""Reads the files that name MCP servers and web APIs, and finds the credentials in them."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from agent.secrets.credentials import MAY_END_AS_SECRET, RANDOM_LOOKING, in_setting
from agent.toolsources.placeholders import Placeholders
from agent.toolsources.source import ConfigError

T = TypeVar("T")
MakeMapping = Callable[[Iterable[tuple[Any, Any]]], dict[Any, Any]]

DEFAULT_TIMEOUT_SECONDS = 60
MAX_TIMEOUT_SECONDS = 3_600

Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT_SECONDS)]


def read(path: Path, shape: type[T], variables: Mapping[str, str]) -> tuple[T, list[str]]:
    """Return the file's content, and the values of the secret variables that it uses.

    A file that cannot be used raises ConfigError, whose message never quotes a value.
    """
    placeholders = Placeholders(path.parent.absolute(), variables)
    try:
        document = parse(path.read_bytes(), path.name, is_config=True)
        content = TypeAdapter(shape).validate_python(document, context=placeholders)
    except OSError as error:
        raise ConfigError(path, str(error.strerror)) from None
    except ValueError as error:
        raise ConfigError(path, fault_in(error)) from None
    except RecursionError:
        raise ConfigError(path, "nested too deeply") from None
    return content, list(credentials(placeholders.used))


def fault_in(error: ValueError) -> str:
    """Say in one line what is wrong and where. Pydantic's own text would quote the value."""
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] != "value_error":
        return f"{place or 'the whole file'}: {fault['msg']}"
    return ": ".join(filter(None, [place, str(fault["ctx"]["error"])]))


def parse(data: bytes, name: str, is_config: bool = False) -> Any:
    """Parse JSON, TOML or YAML, and raise ValueError with one line if that fails.

    A config, which people write, may have comments and trailing commas in its JSON, but no key twice.
    """

    def mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        pairs = list(pairs)
        if is_config:
            for key, count in Counter(key for key, _ in pairs).items():
                if count > 1:
                    raise ValueError(f"{key} is there twice")
        return dict(pairs)

    extension = Path(name).suffix.lower()
    if extension == ".toml":
        try:
            return tomllib.loads(data.decode("utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"not valid TOML: {error}") from None
    try:
        return json.loads(data, object_pairs_hook=mapping)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        if name.lower().endswith((".json", ".jsonc")):
            if not is_config:
                raise ValueError(f"not valid JSON: {error}") from None
            return _json_with_comments(data, mapping)
    return _yaml(data, mapping)


def _json_with_comments(data: bytes, mapping: MakeMapping) -> Any:
    import json5

    try:
        return json5.loads(data.decode(json.detect_encoding(data)), object_pairs_hook=mapping)
    except ValueError as error:
        raise ValueError(f"not valid JSON: {error}".replace("<string>:", "line ")) from None


def _yaml(data: bytes, mapping: MakeMapping) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Reads only JSON's kinds of value, as OpenAPI asks: NO, 012, 12:30 and 2026-01-01 stay text."""

        yaml_implicit_resolvers = {}  # noqa: RUF012

        def compose_mapping_node(self, anchor: Any) -> Any:
            node = super().compose_mapping_node(anchor)
            mapping([(key.value, None) for key, _ in node.value if isinstance(key.value, str)])
            return node

    whole = r"-?(0|[1-9][0-9]*)"
    kinds = {"null": "~|null|", "bool": "[Tt]rue|[Ff]alse", "int": whole, "float": rf"{whole}\.[0-9]+"}
    for kind, pattern in (kinds | {"merge": "<<"}).items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"({pattern})$"), None)
    try:
        return yaml.load(data, Loader)
    except yaml.MarkedYAMLError as error:  # its own text would quote the line, which may hold a key
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"not valid YAML: {error.problem} on line {line}") from None
    except yaml.YAMLError:
        raise ValueError("not UTF-8 text") from None


def credentials(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the secrets in a server's settings.

    The rules are wider than for the environment: what is handed to a server is more often a key, and a key
    may stand there with no name.
    """
    for name, value in settings:
        yield from in_setting(name, value, MAY_END_AS_SECRET)
        yield from RANDOM_LOOKING.findall(value)

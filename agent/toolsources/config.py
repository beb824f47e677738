"""Reads the files that name MCP servers and web APIs, and finds the credentials in them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, ValidationInfo

from agent.secrets.credentials import MAY_END_AS_SECRET, RANDOM_LOOKING, in_setting
from agent.toolsources.source import ConfigError

T = TypeVar("T")

MAX_TIMEOUT_SECONDS = 3_600
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def _fill(text: str, info: ValidationInfo) -> str:
    """Replace each ${NAME} or ${NAME:-default} from the variables, which are the validation's context."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        found = (info.context or {}).get(name, default)
        if found is None:
            raise ValueError(f"the variable {name} is not set")
        return str(found)

    return VARIABLE.sub(value, text)


Filled = Annotated[str, AfterValidator(_fill)]
Seconds = Annotated[float, Field(gt=0, le=MAX_TIMEOUT_SECONDS)]


def read(path: Path, shape: type[T], variables: Mapping[str, str]) -> tuple[T, list[str]]:
    """Return the file's content, and the values of the secret variables that it uses.

    A file that cannot be used raises ConfigError, whose message never quotes a value.
    """
    try:
        document = parse(path.read_bytes(), path.name, unique_keys=True)
        content = TypeAdapter(shape).validate_python(document, context=variables)
    except OSError as error:
        raise ConfigError(path, str(error.strerror)) from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the whole file"
        message = fault["ctx"]["error"] if fault["type"] == "value_error" else fault["msg"]
        raise ConfigError(path, f"{place}: {message}") from None
    except ValueError as error:
        raise ConfigError(path, str(error)) from None
    except RecursionError:
        raise ConfigError(path, "nested too deeply") from None
    used = [match[1] for match in VARIABLE.finditer(str(document))]
    return content, list(credentials((name, variables.get(name, "")) for name in used))


def parse(data: bytes, name: str, unique_keys: bool = False) -> Any:
    """Parse JSON or, unless the file's name rules it out, YAML.

    Raise ValueError with one line if it fails.
    """

    def mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        if unique_keys:
            for key, count in Counter(key for key, _ in pairs).items():
                if count > 1:
                    raise ValueError(f"{key} is there twice")
        return dict(pairs)

    try:
        return json.loads(data, object_pairs_hook=mapping)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        if name.lower().endswith(".json"):
            raise ValueError(f"not valid JSON: {error}") from None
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

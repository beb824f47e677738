"""Reading the files that name MCP servers and web APIs, and finding the credentials in them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, TypeAdapter, ValidationError, ValidationInfo

from agent.secrets.credentials import MAY_END_AS_SECRET, RANDOM_LOOKING, in_setting

T = TypeVar("T")

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def _fill(text: str, info: ValidationInfo) -> str:
    def value(match: re.Match[str]) -> str:
        if (found := (info.context or {}).get(match[1], match[2])) is None:
            raise ValueError(f"the variable {match[1]} is not set")
        return str(found)

    return VARIABLE.sub(value, text)


Filled = Annotated[str, AfterValidator(_fill)]


def read(path: Path, shape: type[T], variables: Mapping[str, str]) -> tuple[T, list[str]]:
    """The file's content, and the values of the secret variables in it. No error quotes a value."""
    try:
        document = parse(path.read_bytes(), path.name, unique_keys=True)
        content = TypeAdapter(shape).validate_python(document, context=variables)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the whole file"
        raise ValueError(f"{path}: {place}: {fault['msg'].removeprefix('Value error, ')}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except RecursionError:
        raise ValueError(f"{path}: nested too deeply") from None
    used = [match[1] for match in VARIABLE.finditer(str(document))]
    return content, list(credentials((name, variables.get(name, "")) for name in used))


def parse(data: bytes, name: str, unique_keys: bool = False) -> Any:
    """JSON or, unless the name rules it out, YAML. Raises ValueError with one line."""

    def mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        if unique_keys and (twice := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]):
            raise ValueError(f"{twice[0]} is there twice")
        return dict(pairs)

    try:
        return json.loads(data, object_pairs_hook=mapping)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        if name.lower().endswith(".json"):
            raise ValueError(f"not valid JSON: {error}") from None
    import yaml

    class Loader(yaml.SafeLoader):
        """Only JSON's kinds of value, as OpenAPI asks: NO, 012, 12:30 and 2026-01-01 stay text."""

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
    """What is handed to a server is likelier to be a key, and one may stand there without a name."""
    for name, value in settings:
        yield from in_setting(name, value, MAY_END_AS_SECRET)
        yield from RANDOM_LOOKING.findall(value)

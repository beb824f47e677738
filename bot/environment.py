"""The only reader of the environment, of `.env` and of secrets in files."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from agent.secrets.credentials import names_a_secret
from agent.toolsources.placeholders import variables_named
from bot.errors import SetupError

ENV_FILE = Path(".env")
SECRETS_DIR = Path("/run/secrets")
MAX_SECRET_BYTES = 16_384
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")  # in a value of `.env`


def read_variables(names: set[str], from_files: set[str], overrides: Mapping[str, str]) -> dict[str, str]:
    """The environment beats `.env`, which beats Docker's secrets. An empty value counts as none."""
    found = _filled(env_file(names)) | _filled(os.environ)
    for name in from_files | used_by_tools(found):
        if path := found.get(f"{name}_FILE"):
            if name in found:
                raise SetupError(f"Both {name} and {name}_FILE are set. Remove one.")
            found[name] = _read(Path(path), f"{name}_FILE: ")
        for secret in (SECRETS_DIR / name, SECRETS_DIR / name.lower()):
            if name not in found and os.path.isfile(secret):  # noqa: PTH113 (the folder may be closed to us)
                found[name] = _read(secret)
    return _filled({**_secrets_in_files(found), **found, **overrides})


def _secrets_in_files(variables: Mapping[str, str]) -> dict[str, str]:
    """A Python tool may read its own NAME_FILE, and what it finds there must be masked too."""
    found = {}
    for variable, path in variables.items():
        name = variable.removesuffix("_FILE")
        if name == variable or not names_a_secret(name):
            continue
        with suppress(SetupError, OSError):  # it may be meant for another program
            if 0 < Path(path).stat().st_size <= MAX_SECRET_BYTES:
                found[name] = _read(Path(path))
    return found


def used_by_tools(variables: Mapping[str, str]) -> set[str]:
    """Returns the names of the variables that the MCP and OpenAPI files refer to."""
    names: set[str] = set()
    for path in filter(None, map(variables.get, ("MCP_CONFIG", "OPENAPI_CONFIG"))):
        with suppress(SetupError):  # the toolbox says what is wrong with it
            names |= variables_named(_read(Path(path)))
    return names


def env_file(names: set[str]) -> dict[str, str]:
    """Reads `.env`. Those of its names that are among `names` may be written in any case."""
    found: dict[str, str] = {}

    def expand(reference: re.Match[str]) -> str:
        """A reference to no variable stays as it was typed, since it may be part of a password."""
        return os.environ.get(reference[1]) or found.get(reference[1]) or reference[2] or reference[0]

    text = _read(ENV_FILE) if ENV_FILE.exists() and not ENV_FILE.is_dir() else ""
    for name, value, (typed, line), broken in parse_stream(io.StringIO(text)):
        line += typed.removesuffix(typed.lstrip()).count("\n")  # it starts with the blank lines before it
        if broken or (name and value is None and not name.isidentifier()):
            raise SetupError(f"{ENV_FILE}, line {line}: write NAME=value, and close any quotes.")
        if name and value:
            name = name.upper() if name.upper() in names else name
            typed = typed.partition("=")[2].strip()
            if name == "SYSTEM_PROMPT" and re.match(r"[^'\"].*\s#", typed):
                raise SetupError(f"{ENV_FILE}, line {line}: the # would cut {name} short, so use quotes.")
            found[name] = value if typed.startswith("'") else VARIABLE.sub(expand, value)
    return found


def _filled(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value.strip() for name, value in variables.items() if value.strip()}


def _read(path: Path, setting: str = "") -> str:
    try:
        return Path(os.path.expanduser(path)).read_text("utf-8-sig")  # noqa: PTH111
    except OSError as error:
        where = setting or f"{path}: "  # a setting's path is not shown, as it may be the secret by mistake
        raise SetupError(f"{where}{error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{setting}{path} is not UTF-8 text. Save it as UTF-8.") from None

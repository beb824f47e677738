"""The file that lists MCP servers, and what each entry can say."""

import io
import os
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from dotenv import dotenv_values
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from agent.toolsources.config import DEFAULT_TIMEOUT_SECONDS, Seconds, fault_in
from agent.toolsources.mcp import dialects
from agent.toolsources.placeholders import Filled, Placeholders


class OAuthClient(BaseModel):
    """What a sign-in needs beyond what the server tells."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    enabled: bool = True
    client_id: Filled = ""
    client_secret: Filled = Field("", repr=False)
    client_metadata_url: Filled = ""
    issuer: Filled = ""
    scopes: list[Filled] | Filled | None = None
    redirect_uri: Filled = ""
    resource: Filled | Literal[False] | None = None
    authorization_params: dict[str, Filled | None] = {}
    assume_pkce_support: bool = False
    skip_issuer_metadata_validation: bool = False


class ServerEntry(BaseModel):
    """One server's settings."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: Filled = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: Filled = ""
    env_vars: list[str] = []  # passed on if they are set
    cwd: Filled = "."
    url: Filled = ""
    headers: dict[str, Filled] = {}
    type: str = ""
    disabled: bool = False
    trust_links: bool = False
    tools: list[str] = ["*"]
    exclude_tools: list[str] = []
    ask_tools: list[str] = []
    oauth: OAuthClient = OAuthClient()
    timeout: Seconds = DEFAULT_TIMEOUT_SECONDS  # for one call
    # These two are ours to fill in.
    fault: str = ""  # why the entry cannot be used
    note: str = ""  # what the entry says that is not followed

    def offers(self, tool: str) -> bool:
        return _matches(tool, self.tools) and not _matches(tool, self.exclude_tools)

    def asks_for(self, tool: str) -> bool:
        """Whether calls need approval even if the server says that the tool only reads."""
        return _matches(tool, self.ask_tools)

    @property
    def may_sign_in(self) -> bool:
        return bool(self.url) and self.oauth.enabled and "authorization" not in map(str.lower, self.headers)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if not (self.disabled or self.fault) and bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("the url must start with http:// or https://")
        return self


class ServersFile(BaseModel):
    """An entry that cannot be used has a `fault`, and keeps no other from starting."""

    servers: dict[str, ServerEntry]

    @model_validator(mode="before")
    @classmethod
    def _from_any_program(cls, document: Any, info: ValidationInfo) -> Any:
        assert isinstance(info.context, Placeholders)
        placeholders = replace(info.context, inputs=dialects.inputs(document))
        written = dialects.entries(document)
        return {"servers": {name: _entry(name, written[name], document, placeholders) for name in written}}


def _entry(name: str, written: Any, document: Any, placeholders: Placeholders) -> ServerEntry:
    if dialects.is_switched_off(name, written, document):
        return ServerEntry(disabled=True)
    note = ""
    try:
        keys = set(ServerEntry.model_fields) - {"fault", "note"}
        translation = dialects.translate(str(name), written, document, keys, OAuthClient.model_fields)
        dialects.brace_variables(translation, placeholders.variables)
        note = translation.note
        entry = ServerEntry.model_validate(translation.keys | {"note": note}, context=placeholders)
        return _ready_to_start(entry, placeholders)
    except ValueError as error:
        return ServerEntry(fault=fault_in(error), note=note)


def _ready_to_start(entry: ServerEntry, placeholders: Placeholders) -> ServerEntry:
    """Gather a program's environment, and fill in its arguments, which may refer to that."""
    env = {name: placeholders.variables[name] for name in entry.env_vars if name in placeholders.variables}
    if entry.env_file:
        text = placeholders.read_text(placeholders.workspace / os.path.expanduser(entry.env_file))  # noqa: PTH111
        in_file = dotenv_values(stream=io.StringIO(text), interpolate=False)
        env |= {name: value for name, value in in_file.items() if value is not None}
    env |= {name: placeholders.fill(value) for name, value in entry.env.items()}
    with_env = replace(placeholders, variables={**env, **placeholders.variables})
    args = list(map(with_env.fill, entry.args))
    command = os.path.expanduser(entry.command)  # noqa: PTH111 (a Path would drop a leading "./")
    cwd = placeholders.workspace / os.path.expanduser(entry.cwd)  # noqa: PTH111
    return entry.model_copy(update={"env": env, "args": args, "command": command, "cwd": str(cwd)})


def _matches(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)

"""Puts the MCP configs that other programs write into our own words.

A key that restricts is followed, or the entry is refused. A key that loosens is never followed. Any key that
has no effect here is named, unless it says nothing about how the server runs.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pydantic.alias_generators import to_snake

from agent.toolsources.config import DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS
from agent.toolsources.placeholders import BARE_VARIABLE

Raw = dict[str, Any]

# Where a file lists its servers: most programs, VS Code, its settings, Zed, Codex, OpenCode.
SECTIONS = ("mcpServers", "servers", "mcp.servers", "context_servers", "mcp_servers", "mcp")
# These tables are in snake case, to which each key is first turned.
OUR_NAMES = {
    "server_url": "url",
    "http_url": "url",
    "transport": "type",
    "transport_type": "type",
    "environment": "env",
    "http_headers": "headers",
    "allowed_tools": "tools",
    "include_tools": "tools",
    "enabled_tools": "tools",
    "disabled_tools": "exclude_tools",
    "auth": "oauth",
}
LOOSENING = {"auto_approve", "always_allow", "trust"}
DESCRIPTIVE = {"name", "description", "comment", "version", "gallery", "source"}
SHELLS = re.compile(r"(.*/)?(ba|da|z|k|fi)?sh")


@dataclass
class Translation:
    """One entry under our keys, with its placeholders still in it."""

    keys: Raw
    unknown: list[str] = field(default_factory=list)
    loosening: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def note(self) -> str:
        lines = list(self.remarks)
        if self.unknown:
            lines.append(f"keys that are not known here, and have no effect: {', '.join(self.unknown)}")
        if self.loosening:
            keys = " or ".join(self.loosening)
            lines.append(f"{keys} is not followed, as only TOOLS_WITHOUT_APPROVAL drops an approval")
        return "; ".join(lines)

    def add(self, key: str, patterns: list[str]) -> None:
        self.keys[key] = [*_list(self.keys, key), *patterns]


def entries(document: Any) -> Raw:
    """Return each server's entry as it was written, or raise ValueError if the file lists none."""
    for section in SECTIONS:
        if isinstance(found := _at(document, section), dict):
            return found
    # A plugin of Claude Code lists its servers with nothing around them.
    if isinstance(document, dict) and any(map(_is_entry, document.values())):
        return document
    raise ValueError('it lists no servers; put them under "mcpServers"')


def inputs(document: Any) -> dict[str, Raw]:
    """Return what VS Code would ask its user for, by id."""
    declared = [*_list(document, "inputs"), *_list(document, "mcp.inputs")]
    return {str(each.get("id")): each for each in map(_dict, declared)}


def is_switched_off(name: str, entry: Any, document: Any) -> bool:
    allowed = _at(document, "mcp.allowed")
    return (
        _at(entry, "disabled") is True
        or _at(entry, "enabled") is False
        or (isinstance(allowed, list) and name not in allowed)
        or name in [*_list(document, "mcp.excluded"), *_list(document, "disabledMcpjsonServers")]
    )


def translate(
    name: str, entry: Any, document: Any, ours: Collection[str], ours_in_oauth: Collection[str]
) -> Translation:
    """Raise ValueError for an entry that cannot be used. `ours` are the keys that the result may have."""
    if not isinstance(entry, dict):
        raise ValueError("give either a command or a url")
    translation = Translation({})
    written = {}
    for key, value in _flattened(entry).items():
        snake = to_snake(str(key))
        if snake == "tools" and isinstance(value, dict):
            snake = "settings_by_tool"
        our_key = OUR_NAMES.get(snake, snake)
        if value is None:
            continue
        if our_key == "exclude_tools" and isinstance(value, list):
            translation.add(our_key, value)
            written[our_key] = key
        elif our_key in translation.keys and translation.keys[our_key] != value:
            translation.remarks.append(f"{key} is not used, since {written[our_key]} is there too")
        else:
            translation.keys[our_key] = value
            written[our_key] = key
    if translation.keys.pop("sandbox_enabled", False):
        raise ValueError("it asks for VS Code's sandbox; remove sandboxEnabled to run it without one")
    _codex_variables(translation.keys)
    _codex_approvals(translation)
    _timeout(translation)
    _oauth(translation, ours_in_oauth)
    _rules_of_the_file(translation, name, document)
    for key in [key for key in translation.keys if key not in ours]:
        value = translation.keys.pop(key)
        if key in LOOSENING:
            if value:
                translation.loosening.append(written[key])
        elif key not in {*DESCRIPTIVE, "enabled"} and value not in ([], {}, ""):
            translation.unknown.append(str(written[key]))
    return translation


def brace_variables(translation: Translation, variables: Collection[str]) -> None:
    """Write each $NAME that is set as ${NAME}. Any other may be a password, so only name its place."""
    keys = translation.keys

    def braced(value: Any, place: str) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, str):
            return value
        value = BARE_VARIABLE.sub(lambda bare: f"${{{bare[1]}}}" if bare[1] in variables else bare[0], value)
        if re.search(r"\$[A-Z_]{2}", value):
            translation.remarks.append(f"a $ in {place} is sent as it stands; write ${{NAME}} for a variable")
        return value

    for key in ("command", "cwd", "url"):
        if key in keys:
            keys[key] = braced(keys[key], key)
    for key in ("env", "headers"):
        if isinstance(keys.get(key), dict):
            given = {name: value for name, value in keys[key].items() if value is not None}
            keys[key] = {name: braced(value, f"{key}.{name}") for name, value in given.items()}
    for key in {"client_id", "client_secret"} & set(keys["oauth"]):
        keys["oauth"][key] = braced(keys["oauth"][key], f"oauth.{key}")
    if args := _list(keys, "args"):
        script = _script_position([keys.get("command"), *args])
        keys["args"] = [
            arg if at == script else braced(arg, f"argument {at}") for at, arg in enumerate(args, 1)
        ]


def _script_position(words: list[Any]) -> int | None:
    """Return which word of a command line is a shell's script, whose placeholders may be the shell's own."""
    for position in range(2, len(words)):
        after_shell = any(SHELLS.fullmatch(str(word)) for word in words[: position - 1])
        if after_shell and re.fullmatch(r"-[a-z]*c", str(words[position - 1])):
            return position
    return None


def _flattened(entry: Raw) -> Raw:
    """Bring up what is nested: OpenCode's list of words, and the objects of Zed and Cline."""
    entry = dict(entry)
    if isinstance(entry.get("transport"), dict):
        entry |= entry.pop("transport")
    command = entry.get("command")
    if isinstance(command, dict):
        entry |= command
        entry["command"] = entry.pop("path", "")
    elif isinstance(command, list) and command:
        entry["command"] = command[0]
        entry["args"] = [*command[1:], *_list(entry, "args")]
    return entry


def _codex_variables(keys: Raw) -> None:
    """Codex has no placeholders, but keys that name variables. It passes on only those that are set."""
    passed_on = [_dict(each).get("name", each) for each in _list(keys, "env_vars")]
    keys["env_vars"] = passed_on
    headers = {header: f"${{{name}}}" for header, name in _dict(keys.pop("env_http_headers", None)).items()}
    if name := keys.pop("bearer_token_env_var", None):
        headers["Authorization"] = f"Bearer ${{{name}}}"
    if headers:
        keys["headers"] = _dict(keys.get("headers")) | headers


def _codex_approvals(translation: Translation) -> None:
    modes = {"*": ("default_tools_approval_mode", translation.keys.pop("default_tools_approval_mode", None))}
    for tool, settings in translation.keys.pop("settings_by_tool", {}).items():
        modes[tool] = (f"tools.{tool}.approval_mode", _at(settings, "approval_mode"))
        if settings is False or _at(settings, "enabled") is False:
            translation.add("exclude_tools", [tool])
        others = set(_dict(settings)) - {"approval_mode", "enabled"}
        translation.unknown += [f"tools.{tool}.{key}" for key in sorted(others)]
    for pattern, (key, mode) in modes.items():
        if mode == "prompt":
            translation.add("ask_tools", [pattern])
        elif mode == "approve":
            translation.loosening.append(key)
        elif mode not in (None, "auto"):
            translation.unknown.append(key)


def _timeout(translation: Translation) -> None:
    keys = translation.keys
    key = "timeout" if "timeout" in keys else "tool_timeout_sec"
    if key not in keys:
        return
    number = 0.0
    with suppress(TypeError, ValueError, OverflowError):
        number = float(keys.pop(key))
    if not number > 0:
        translation.remarks.append("its timeout is not a number above 0, so the usual one applies")
        return
    is_opencode = keys.get("type") in ("local", "remote")
    if key == "timeout" and (is_opencode or number > MAX_TIMEOUT_SECONDS):
        # OpenCode, Gemini CLI and others write milliseconds. As a guess, it shortens no call.
        number = max(number / 1000, DEFAULT_TIMEOUT_SECONDS)
    keys["timeout"] = min(number, MAX_TIMEOUT_SECONDS)


def _oauth(translation: Translation, ours: Collection[str]) -> None:
    keys = translation.keys
    given = keys.pop("oauth", None)
    oauth: Raw = {"enabled": given is not False}
    for key, value in _dict(given).items():
        snake = to_snake(str(key))
        if value is None:
            continue
        if snake == "scope":
            oauth["scopes"] = value
        elif snake == "callback_port":  # Claude Code's
            oauth.setdefault("redirect_uri", f"http://localhost:{value}/callback")
        elif snake in ours:
            oauth[snake] = value
        else:
            translation.unknown.append(f"oauth.{key}")
    for codex_key, our_key in {"scopes": "scopes", "oauth_resource": "resource"}.items():
        if codex_key in keys:
            oauth.setdefault(our_key, keys.pop(codex_key))
    keys["oauth"] = oauth


def _rules_of_the_file(translation: Translation, server: str, document: Any) -> None:
    """Follow what the rest of the file says of this server's tools."""
    for rule in [*_list(document, "excludeTools"), *_list(document, "tools.exclude")]:  # Gemini CLI
        translation.add(
            "exclude_tools", [str(rule).removeprefix(f"{server}__").removeprefix(f"mcp_{server}_")]
        )
    for verdict, key in {"deny": "exclude_tools", "ask": "ask_tools"}.items():  # Claude Code
        for rule in map(str, _list(document, f"permissions.{verdict}")):
            whole = rule == f"mcp__{server}"
            translation.add(key, ["*"] if whole else list(_within(rule, f"mcp__{server}__")))
    if _at(document, "mcp") is entries(document):
        _opencode_rules(translation, server, document)
    if passed_over := _listed_elsewhere(document):
        translation.remarks.append(
            f"servers in other parts of the file are not used: {', '.join(passed_over)}"
        )
    profiles = _dict(_at(document, "agent.profiles")).values()
    if _at(document, "agent.tool_permissions") or any(_at(each, "context_servers") for each in profiles):
        translation.remarks.append("Zed's profiles and permissions are not followed; use tools and ask_tools")


def _listed_elsewhere(document: Any) -> list[str]:
    """Return the servers of a second section, and those that Claude Code keeps for single projects."""
    projects = _dict(_at(document, "projects")).values()
    sections = [*(_at(document, each) for each in SECTIONS), *(_at(each, "mcpServers") for each in projects)]
    named = {name for section in sections for name, entry in _dict(section).items() if _is_entry(entry)}
    return sorted(map(str, named - set(entries(document))))


def _is_entry(value: Any) -> bool:
    return bool({"command", "url"} & set(_dict(value)))


def _opencode_rules(translation: Translation, server: str, document: Any) -> None:
    """Its rules match SERVER_TOOL, and the last one wins. Here an exception to a denial stays denied."""
    permission = document.get("permission")
    rules = [(rule, "allow" if on else "deny") for rule, on in _dict(document.get("tools")).items()]
    rules += [("*", permission)] if isinstance(permission, str) else _dict(permission).items()
    verdicts: Raw = {}
    for rule, verdict in rules:
        for pattern in ["*"] if rule == server else _within(rule, f"{server}_"):
            if pattern == "*":
                verdicts.clear()
            verdicts[pattern] = verdict
    denied = [pattern for pattern, verdict in verdicts.items() if verdict == "deny"]
    if "*" in denied:
        denied.remove("*")
        translation.keys["tools"] = [pattern for pattern, verdict in verdicts.items() if verdict != "deny"]
        if not translation.keys["tools"]:
            translation.remarks.append('the file\'s "tools" or "permission" switches off all its tools')
    translation.add("exclude_tools", denied)
    translation.add("ask_tools", [pattern for pattern, verdict in verdicts.items() if verdict == "ask"])


def _within(rule: str, prefix: str) -> Iterator[str]:
    """Yield the patterns for a server's own names of the tools that a rule matches under a prefix."""
    if rule.startswith(prefix):
        yield rule.removeprefix(prefix)
    elif rule.endswith("*") and fnmatchcase(prefix, rule):
        yield "*"
    elif "*" in rule and prefix.startswith(rule.partition("*")[0]):
        rest = rule.partition("*")[2]
        yield "*" + rest
        if rest.startswith("_"):  # the prefix ends in one
            yield rest.lstrip("_")


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = _dict(value).get(key)
    return value


def _dict(value: Any) -> Raw:
    return value if isinstance(value, dict) else {}


def _list(value: Any, path: str) -> list[Any]:
    found = _at(value, path)
    return found if isinstance(found, list) else []

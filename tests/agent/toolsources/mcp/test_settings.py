"""Configs are only read here. No server that they name is started."""

import json
from pathlib import Path

import pytest

from agent.toolsources import config
from agent.toolsources.mcp.settings import ServersFile
from agent.toolsources.placeholders import variables_named

URL = "http://127.0.0.1:9/mcp"
VARIABLES = {"TOKEN": "token-12345", "INPUT_NOTES_KEY": "typed-in", "PATH": "/bin"}
SIGNED = {"url": URL, "headers": {"Authorization": "Bearer token-12345"}}
PROGRAM = {"command": "notes", "args": ["-q"], "env": {"KEY": "token-12345"}}
TOOLS = ["read", "write", "delete"]


@pytest.fixture
def read(tmp_path):
    def read_file(content, name="mcp.json"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        file, read_file.secrets = config.read(path, ServersFile, VARIABLES)
        return file.servers

    return read_file


def listing(entry, **rest):
    return {"mcpServers": {"notes": entry}, **rest}


def program(**keys):
    return listing({"command": "notes", **keys})


def opencode(**rest):
    return {"mcp": {"notes": {"type": "local", "command": ["notes"]}}, **rest}


WRITTEN = {
    "claude": (listing(PROGRAM | {"env": {"KEY": "${TOKEN}"}, "type": "stdio"}), PROGRAM),
    "claude plugin": ({"notes": PROGRAM}, PROGRAM),
    "claude oauth": (
        listing({"url": URL, "oauth": {"clientId": "a", "callbackPort": 81}}),
        {"oauth": {"client_id": "a", "redirect_uri": "http://localhost:81/callback"}},
    ),
    "vs code": (
        '{"servers": { // ours\n "notes": {"url": "http://127.0.0.1:9/mcp", /* the key */\n'
        '"headers": {"Authorization": "Bearer ${env:TOKEN}",},},},}',
        SIGNED,
    ),
    "vs code settings": ({"editor.tabSize": 2, "mcp": {"servers": {"notes": PROGRAM}}}, PROGRAM),
    "cursor": (
        listing({"url": URL, "auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "${env:TOKEN}"}}),
        {"oauth": {"client_id": "a", "client_secret": "token-12345"}},
    ),
    "windsurf": (listing({"serverUrl": URL, "headers": {"Authorization": "Bearer ${env:TOKEN}"}}), SIGNED),
    "gemini": (
        listing(
            {"httpUrl": URL, "headers": {"Authorization": "Bearer $TOKEN"}, "timeout": 600000, "trust": False}
        ),
        SIGNED | {"timeout": 600},
    ),
    "cline": (
        listing({"url": URL, "transportType": "sse", "timeout": 300, "autoApprove": [], "disabled": False}),
        {"url": URL, "type": "sse", "timeout": 300},
    ),
    "zed": ({"context_servers": {"notes": PROGRAM | {"source": "custom", "enabled": True}}}, PROGRAM),
    "older zed": (
        {
            "context_servers": {
                "notes": {"command": {"path": "notes", "args": ["-q"], "env": None}, "settings": {}}
            }
        },
        {"command": "notes", "args": ["-q"]},
    ),
    "opencode": (
        {
            "mcp": {
                "notes": {
                    "type": "local",
                    "command": ["notes", "-q"],
                    "environment": {"KEY": "{env:TOKEN}"},
                    "timeout": 5000,
                }
            }
        },
        PROGRAM | {"timeout": 60},
    ),
    "codex.toml": (
        f'[mcp_servers.notes]\nurl = "{URL}"\nbearer_token_env_var = "TOKEN"\ntool_timeout_sec = 90',
        SIGNED | {"timeout": 90},
    ),
    "codex program.toml": (
        '[mcp_servers.notes]\ncommand = "notes"\nenv_vars = ["TOKEN", "UNSET"]\nenv = {A = "b"}',
        {"env": {"TOKEN": "token-12345", "A": "b"}},
    ),
}


@pytest.mark.parametrize("writer", WRITTEN)
def test_each_programs_file_loads_as_it_is(read, writer):
    content, expected = WRITTEN[writer]
    entry = read(content, writer if writer.endswith(".toml") else "mcp.json")["notes"]
    assert (entry.fault, entry.note) == ("", "")
    got = entry.model_dump() | {"oauth": entry.oauth.model_dump(exclude_defaults=True)}
    assert {key: got[key] for key in expected} == expected


def test_an_editors_placeholders_and_files(read, tmp_path):
    (tmp_path / "notes.env").write_text("# keys\nA='from $file'\nB=overridden\n")
    (tmp_path / "key.txt").write_text("kept-in-a-file\n")
    inputs = [{"id": "notes-key", "password": True}, {"id": "path", "default": "here"}]
    env = {"B": "${input:notes-key}", "C": "${input:path}", "D": "${file:../key.txt}", "E": None, "F": True}
    args = ["${workspaceFolder}${/}x", "${userHome}", "${workspaceFolderBasename}", "${C}"]
    written = {"command": "notes", "args": args, "env": env, "envFile": "${workspaceFolder}/notes.env"}
    entry = read({"inputs": inputs, "servers": {"notes": written}}, ".vscode/mcp.json")["notes"]
    assert entry.args == [f"{tmp_path}/x", str(Path.home()), tmp_path.name, "here"]
    assert entry.env == {"A": "from $file", "B": "typed-in", "C": "here", "D": "kept-in-a-file", "F": "true"}
    assert entry.cwd == str(tmp_path)
    assert set(read.secrets) == {"typed-in", "kept-in-a-file"}


def test_a_dollar_that_is_no_placeholder_stays(read):
    args = ["-c", 'exec notes $HOME "${DIR%/}" ${TOKEN}', "pa$WORD", "$5", '{"a": {"b": 1}}']
    entry = read(listing({"command": "/bin/sh", "args": args}))["notes"]
    assert entry.args == ["-c", 'exec notes $HOME "${DIR%/}" token-12345', *args[2:]]
    assert entry.note == "a $ in argument 3 is sent as it stands; write ${NAME} for a variable"


@pytest.mark.parametrize("password", ["$ECRET1", "$_", "a $USD b", "x${!}y", "${a.b}", "${}"])
def test_a_password_that_only_looks_like_a_placeholder_is_sent_as_it_is(read, password):
    entry = read(program(args=["--password", password], env={"PASSWORD": password}))["notes"]
    assert (entry.fault, entry.args[1], entry.env["PASSWORD"]) == ("", password, password)


def test_the_variables_of_a_config_are_known_in_every_spelling():
    text = json.dumps(["${A:-x}", "${env:B}", "{env:C}", "$D", "${input:e-f}", "pa$WORD"])
    assert variables_named(text) == {"A", "B", "C", "D", "INPUT_E_F"}


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({}, "give either a command or a url"),
        ("hush-hush", "give either a command or a url"),
        ({"url": "hush-hush"}, "must start with http"),
        ({"command": "${NOPE}"}, "command: the variable NOPE is not set"),
        ({"url": URL, "headers": {"Key": "hush-hush ${env:NOPE}"}}, "NOPE is not set"),
        ({"command": "x", "args": ["{env:NOPE}"]}, "NOPE is not set"),
        ({"command": "x", "args": ["${input:api-key}"]}, "set the variable INPUT_API_KEY"),
        ({"command": "x", "args": ["${config:python.path}"]}, "${config:python.path} is unknown"),
        ({"command": "x", "env": {"KEY": "${{ secrets.KEY }}"}}, "${{ secrets.KEY }} is unknown"),
        ({"command": "x", "envFile": "gone.env"}, "gone.env: No such file"),
        ({"command": "x", "sandboxEnabled": True}, "remove sandboxEnabled"),
        ({"command": "x", "excludeTools": "hush-hush"}, "exclude_tools: Input should be a valid list"),
    ],
)
def test_an_entry_that_cannot_be_used_fails_alone(read, entry, fault):
    servers = read({"mcpServers": {"bad": entry, "good": {"command": "notes"}}})
    assert fault in servers["bad"].fault and "hush-hush" not in servers["bad"].fault
    assert (servers["bad"].command, servers["bad"].url, servers["good"].fault) == ("", "", "")


@pytest.mark.parametrize(
    "file",
    [
        program(disabled=True),
        program(enabled=False, args=["${NOPE}"]),
        program() | {"mcp": {"excluded": ["notes"]}},
        program() | {"mcp": {"allowed": ["other"]}},
        program() | {"disabledMcpjsonServers": ["notes"]},
    ],
)
def test_a_server_that_is_switched_off_stays_off(read, file):
    assert read(file)["notes"].disabled


@pytest.mark.parametrize(
    ("file", "offered", "asking"),
    [
        (program(includeTools=["read", "write"], excludeTools=["write"]), "read", ""),
        (program(disabledTools=["delete"], excludeTools=["write"]), "read", ""),
        (
            program(enabled_tools=["read", "write"], tools={"read": {"approval_mode": "prompt"}}),
            "read write",
            "read",
        ),
        (program(default_tools_approval_mode="prompt"), "read write delete", "read write delete"),
        (program(ask_tools=["r*"], exclude_tools=["d*"]), "read write", "read"),
        (program() | {"tools": {"exclude": ["notes__delete", "other__read"]}}, "read write", ""),
        (
            program() | {"permissions": {"deny": ["mcp__notes__delete"], "ask": ["mcp__notes__read"]}},
            "read write",
            "read",
        ),
        (program() | {"permissions": {"deny": ["mcp__notes"]}}, "", ""),
        (opencode(tools={"no*": False}), "", ""),
        (opencode(tools={"write": False, "other_*": False, "*_delete": False}), "read write", ""),
        (opencode(permission={"notes_*": "deny", "notes_read": "ask"}), "read", "read"),
        (opencode(permission={"*": "deny", "notes_*": "allow"}), "read write delete", ""),
    ],
)
def test_what_restricts_tools_is_followed(read, file, offered, asking):
    entry = read(file)["notes"]
    assert " ".join(filter(entry.offers, TOOLS)) == offered
    assert " ".join(filter(entry.asks_for, TOOLS)) == asking


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"autoApprove": ["write"]}, "autoApprove is not followed"),
        ({"alwaysAllow": ["write"]}, "alwaysAllow is not followed"),
        ({"trust": True}, "trust is not followed"),
        ({"tools": {"write": {"approval_mode": "approve"}}}, "tools.write.approval_mode is not followed"),
        ({"timeuot": 5, "fault": "x", "oauth": {"tokenUrl": "hush-hush"}}, "oauth.tokenUrl, timeuot, fault"),
        ({"timeout": "soon"}, "its timeout is not a number"),
    ],
)
def test_a_key_with_no_effect_is_named_and_changes_nothing(read, keys, named):
    plain = read(program())["notes"]
    entry = read(program(**keys))["notes"]
    assert named in entry.note and "hush-hush" not in entry.note
    assert entry.model_dump(exclude={"note"}) == plain.model_dump(exclude={"note"})


def test_servers_elsewhere_in_the_file_are_named(read):
    file = program() | {"servers": {"more": PROGRAM}, "projects": {"/app": {"mcpServers": {"own": PROGRAM}}}}
    assert "more, own" in read(file)["notes"].note


def test_an_entry_can_rule_out_a_sign_in(read):
    assert read(listing({"url": URL}))["notes"].may_sign_in
    assert not read(listing({"url": URL, "oauth": False}))["notes"].may_sign_in


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        ({"timeout": None}, 60),
        ({"timeout": 0}, 60),
        ({"timeout": 5}, 5),
        ({"timeout": 300}, 300),
        ({"timeout": "90000"}, 90),
        ({"timeout": 1e9}, 3600),
        ({"timeout": 7200}, 60),
        ({"tool_timeout_sec": 7200}, 3600),
    ],
)
def test_a_timeout_is_in_seconds_and_a_guess_at_milliseconds_shortens_no_call(read, keys, seconds):
    assert read(program(**keys))["notes"].timeout == seconds

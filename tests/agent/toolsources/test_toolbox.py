import json
import re
import subprocess
import sys
from urllib.parse import quote_plus

import pytest

from agent import Agent, Context, ToolError, tool
from agent.testing import ScriptedModel, calling
from agent.toolsources.toolbox import Toolbox
from agent.transcript import Progress, Question, Result
from tests.agent.toolsources.own import call, opened
from tests.fakes.shop import free_port

SECRET = 'pa"ss/wörd 1'


@tool(approval=True)
def echo(text: str, context: Context, then: str = "return") -> str:
    """Say it back."""
    context.progress(text)
    if then != "return":
        raise {"refuse": ToolError, "crash": OSError, "exit": SystemExit}[then](text)
    return text


def defining(*names):
    return "from agent import tool\n" + "".join(f'@tool\ndef {name}():\n    "Do it."\n' for name in names)


def api(tmp_path, file, *names):
    paths = {f"/{index}": {"get": {"operationId": name}} for index, name in enumerate(names)}
    (tmp_path / file).write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    return {"spec": file, "base_url": "http://127.0.0.1"}


async def test_names_are_valid_unique_and_the_same_whichever_source_is_up(tmp_path):
    odd = ["b__c", "a.b", "a/b", "a_b", "天气", "新闻", "x" * 80, "x" * 81, "twice", "twice"]
    apis = {name: api(tmp_path, f"{n}.json", *odd) for n, name in enumerate(["a", "1 shop", "店", "s" * 70])}
    apis["a__b"] = api(tmp_path, "last.json", "c")
    async with opened(tmp_path, [echo], apis=apis) as toolbox:
        before = [(tool.name, tool.source) for tool in toolbox.tools]
    assert len(dict(before)) == len(before) == 42
    assert before[0] == ("echo", "built-in")
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,55}", name) for name, _ in before)
    (tmp_path / "0.json").unlink()
    async with opened(tmp_path, [echo], apis=apis) as toolbox:
        assert [(t.name, t.source) for t in toolbox.tools] == [pair for pair in before if pair[1] != "api:a"]


async def test_a_file_takes_no_name_from_a_built_in_another_file_or_a_server_that_is_down(tmp_path):
    (tmp_path / "a.py").write_text(defining("echo", "mine"))
    (tmp_path / "b.py").write_text(defining("mine", "notes__add"))
    servers = {"notes": {"url": f"http://127.0.0.1:{free_port()}/mcp"}}
    async with opened(tmp_path, [echo], folder=tmp_path, servers=servers) as toolbox:
        assert [(t.name, t.source) for t in toolbox.tools] == [("echo", "built-in"), ("mine", "folder:a.py")]
        assert "echo is taken" in toolbox.status()["folder:a.py"]


async def test_two_servers_cannot_share_a_name(tmp_path):
    with pytest.raises(ValueError, match="mcp:my shop and api:my_shop"):
        async with opened(tmp_path, servers={"my shop": {"command": "x"}}, apis={"my_shop": {"spec": "x"}}):
            pass


def test_approval_is_relaxed_by_name():
    assert Toolbox([echo], client=None, no_approval=["other"]).tools[0].approval is True
    assert Toolbox([echo], client=None, no_approval=["echo"]).tools[0].approval is False


@pytest.mark.parametrize("then", ["return", "refuse", "crash", "exit"])
@pytest.mark.parametrize("spelled", [SECRET, quote_plus(SECRET), json.dumps(SECRET)[1:-1]])
async def test_no_secret_leaves_a_tool(caplog, then, spelled):
    toolbox = Toolbox([echo], client=None, secrets=[SECRET, ""], no_approval=["echo"])
    model = ScriptedModel(calling("echo", text=f"<{spelled}>", then=then), "Done.")

    events = [event async for event in Agent(model, toolbox.tools).run([Question("Go")])]
    shown = [event.text for event in events if isinstance(event, Progress | Result)]
    assert len(shown) == 2 and all(text.endswith("<[secret]>") for text in shown)
    assert spelled not in caplog.text


async def test_a_short_secret_spares_longer_words():
    toolbox = Toolbox([echo], client=None, secrets=["x", "test"])
    assert await call(toolbox, "echo", text="x: the latest test") == "x: the latest [secret]"


def test_credentials_in_a_config_are_found_and_other_values_are_not(tmp_path):
    env = {
        "GITHUB_PAT": "secret-1",
        "DB": "postgres://me:secret-2@db/x",
        "ROOT": "/srv/files",
        "AUTH": "true",
    }
    servers = {
        "a": {"command": "x", "env": env, "args": ["--token", "secret-3", "--api-key=secret-4", "${MY_KEY}"]},
        "b": {"url": "http://127.0.0.1/s/a1b2c3d4e5f6a1b2c3d4e5f6/mcp?apiKey=secret-6&team=kitchen"},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    variables = {"MY_KEY": "secret-5", "UNUSED": "unused-1"}
    secrets = Toolbox([], client=None, mcp_config=tmp_path / "mcp.json", variables=variables).secrets
    assert {*(f"secret-{n}" for n in range(1, 7)), "a1b2c3d4e5f6a1b2c3d4e5f6"} <= secrets
    assert not {"/srv/files", "true", "kitchen", "unused-1"} & secrets


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_configs_as_people_save_them(tmp_path, encoding):
    servers = {"a": {"command": "x", "autoApprove": []}, "off": {"url": "${UNSET}", "disabled": True}}
    files = {"mcp_config": tmp_path / "mcp.json", "openapi_config": tmp_path / "apis.yaml"}
    files["mcp_config"].write_text(json.dumps({"mcpServers": servers}, indent="\t"), encoding, newline="\r\n")
    files["openapi_config"].write_text("café:\n  spec: x\n  api_key: 00123456\n", encoding, newline="\r\n")
    toolbox = Toolbox([], client=None, **files)
    assert list(toolbox.status()) == ["mcp:a", "api:café"]
    assert toolbox.secrets == {"00123456"}


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("mcp.json", None, "No such file"),
        ("mcp.json", '{"mcpServers": {\nhush-hush\n}}', "line 2"),
        ("mcp.json", '{"mcpServers": {"a": {}, /* again */ "a": {}}}', "a is there twice"),
        ("apis.yaml", "a: {spec: x, api_key: '${env:NOPE}'}", "a.api_key: the variable NOPE is not set"),
        ("mcp.json", '{"mcpservers": {}}', 'put them under "mcpServers"'),
        ("mcp.json", '{"mcpServers": {"a": {}, "a": {}}}', "a is there twice"),
        ("mcp.json", "[" * 100_000, "nested too deeply"),
        ("apis.yaml", "a:\n  api_key: hush-hush: x", "line 2"),
        ("apis.yaml", "a: {spec: x, apikey: hush-hush}", "a.apikey"),
        ("apis.yaml", "a: {spec: x}\na: {spec: y}", "a is there twice"),
        ("apis.yaml", "", "the whole file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_config_gets_one_line_with_the_file_and_the_cause(tmp_path, file, text, cause):
    if text is not None:
        (tmp_path / file).write_text(text)
    with pytest.raises(ValueError) as caught:
        Toolbox(
            [], client=None, **{"mcp_config" if file == "mcp.json" else "openapi_config": tmp_path / file}
        )
    (line,) = str(caught.value).splitlines()
    assert file in line and cause in line and "hush-hush" not in line


def test_nothing_heavy_is_imported_unasked():
    code = "import sys, agent.toolsources.toolbox as t; t.Toolbox([], client=None)"
    code += "; print({'mcp', 'yaml'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

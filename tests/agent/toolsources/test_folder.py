import asyncio
import sys
from pathlib import Path

import pytest

from agent import ToolError
from agent.toolsources import folder
from tests.agent.toolsources.own import call, named, opened

ROOT = Path(__file__).parents[3]


def defining(name, body="return 'ok'", top=""):
    return f'from agent import tool\n{top}\n@tool\ndef {name}():\n    """Do it."""\n    {body}\n'


async def test_the_example_in_the_docs_works(tmp_path):
    source = (ROOT / "examples/tools/dice.py").read_text()
    assert source in (ROOT / "docs/own-tools.md").read_text()
    assert len(source.splitlines()) <= 10
    async with opened(tmp_path, folder=ROOT / "examples/tools") as toolbox:
        assert named(toolbox)["roll_die"].source == "folder:dice.py"
        assert 1 <= int(await call(toolbox, "roll_die", sides=4)) <= 4
        for sides in ("many", 10**100):
            with pytest.raises(ToolError, match="Bad arguments"):
                await call(toolbox, "roll_die", sides=sides)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def (", "SyntaxError"),
        ("\nimport no_such_module", "No module named 'no_such_module' (line 2)"),
        ("import sys\nsys.exit(3)", "SystemExit: 3"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("from agent import tool\n@tool\ndef mute(): ...", "mute needs a docstring"),
        ("def forgotten(): ...", "no @tool function"),
    ],
)
async def test_a_broken_file_is_named_and_the_rest_load(tmp_path, caplog, source, cause):
    (tmp_path / "a.py").write_text(source)
    (tmp_path / "b.py").write_text(defining("fine"))
    async with opened(tmp_path, folder=tmp_path) as toolbox:
        assert await call(toolbox, "fine") == "ok"
        assert cause in toolbox.status()["folder:a.py"]
        assert toolbox.status()["folder:b.py"] == ""
    assert "a.py" in caplog.text and cause in caplog.text


async def test_a_file_that_never_loads_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "IMPORT_SECONDS", 0.5)
    (tmp_path / "a.py").write_text("import threading\nthreading.Event().wait()")
    (tmp_path / "b.py").write_text(defining("fine"))
    async with opened(tmp_path, folder=tmp_path) as toolbox:
        assert list(named(toolbox)) == ["fine"]
        assert "did not load" in toolbox.status()["folder:a.py"]


async def test_files_as_people_save_and_share_them(tmp_path):
    (tmp_path / "_shared.py").write_text("WORD = 'café'", encoding="utf-8")
    (tmp_path / "._junk.py").write_bytes(b"\0\5")
    saved = defining("word", "return WORD", "from ._shared import WORD")
    (tmp_path / "json.py").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "my tools.v2.py").write_text(defining("other", top="from .json import word"))
    async with opened(tmp_path, folder=tmp_path) as toolbox:
        assert toolbox.status() == {"folder:json.py": "", "folder:my tools.v2.py": ""}
        assert list(named(toolbox)) == ["word", "other"]
        assert await call(toolbox, "word") == "café"
    assert hasattr(sys.modules["json"], "loads")


async def test_a_blocking_function_leaves_the_loop_free(tmp_path):
    meeting = defining("meet", "return both.wait(10)", "import threading\nboth = threading.Barrier(2)")
    (tmp_path / "slow.py").write_text(meeting)
    async with opened(tmp_path, folder=tmp_path) as toolbox:
        assert sorted(await asyncio.gather(call(toolbox, "meet"), call(toolbox, "meet"))) == ["0", "1"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="nowhere"):
        folder.sources(tmp_path / "nowhere")

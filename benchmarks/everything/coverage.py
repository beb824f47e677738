"""What the product has, read from its code, so that nothing new goes untimed."""

import re
from pathlib import Path
from typing import get_args

import agent
import bot
from agent.documents import Format
from agent.toolsearch import FIND_TOOLS
from bot.app import all_features
from bot.cli.main import parser

# Some tools exist only with a setting or within a run, so they are found by their decorator.
DECORATED = re.compile(r"^ *@tool\b.*?def (\w+)", re.M | re.S)


def offered():
    sources = (path for package in (agent, bot) for path in Path(package.__file__).parent.rglob("*.py"))
    tools = {FIND_TOOLS, *(name for path in sources for name in DECORATED.findall(path.read_text()))}
    programs = next(action.choices for action in parser()._actions if action.dest == "command")
    return {
        *(f"/{command.name}" for feature in all_features() for command in feature.commands),
        *(f"tool {name}" for name in tools),
        *(f"thinkaloud {name}" for name in programs),
        *(f"file {name}" for name in get_args(Format)),
    }


def untimed(cases):
    return sorted(name for name in offered() if not any(f"{case} ".startswith(f"{name} ") for case in cases))

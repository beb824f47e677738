"""The manual's links resolve, and its reference pages agree with the code.

`scripts/docs` runs this file to write those pages.
"""

import argparse
import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from agent.providers.vendors import VENDORS
from bot.app import all_features
from bot.cli.main import parser
from bot.policy.access import Role, least_role
from bot.run.state import MOVES
from bot.settings import FIELDS, FROM_FILES, NAMES, Settings

ROOT = Path(__file__).parents[2]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NOTICE = "<!-- Written by scripts/docs. Change the code, or tests/bot/test_docs.py. -->"
SECTIONS = {
    "TELEGRAM_BOT_TOKEN": "Telegram",
    "MODEL": "Models",
    "SEARXNG_URL": "Tools",
    "ADMIN_USER_IDS": "Access and quotas",
    "REDIS_URL": "Operations",
}
SOURCES = """\
To change a setting, put it in `.env` in the folder where you run the bot, and restart the bot:

```sh
MODEL=ollama:qwen3:8b
MAX_STEPS=5
SYSTEM_PROMPT='Answer briefly. Prices are in $USD.'
```

A variable of the environment overrides `.env`, and an empty value counts as unset. If a name is nearly that
of a setting, the bot warns you and suggests the right one.

- The file is UTF-8, with one `NAME=value` on each line. Spaces, quotes and `export` are allowed.
  If two lines have one name, the later counts.
- A `#` starts a comment only after a space and outside quotes.
- The bot replaces `${NAME}` with that variable if it is set, and `${NAME:-other}` gives a default. It leaves
  any other `$` alone, but [Docker Compose does not](setup.md#docker). Neither replaces anything inside
  single quotes.
- A setting marked 📄 can come from a file: the one that `NAME_FILE` names, or else `/run/secrets/NAME`,
  in upper or lower case. So can a `${NAME}` in a tool config."""
COMMANDS = """\
Look up here what you can tell the bot, in Telegram or in a terminal. In a group, add the bot's name to a
command, as in `/ask@your_bot What is 6 times 7?`."""
KEYS = """\
Use this page to learn what a key in the bot's Redis holds, and how large it can grow. For example,
`thinkaloud:{123456}:memories:789` has the facts that bot 123456 has saved in chat 789.

The table lists the keys of the features. `CHAT` is a chat's id, and `CONV` is `CHAT:TOPIC`.
[Stored data](storage.md#keys) lists the other keys."""
PROXIES = [
    ("`HTTPS_PROXY`", "The proxy for HTTPS requests to Telegram, models and the tools' servers."),
    ("`HTTP_PROXY`", "The proxy for an MCP server at a public `http://` address."),
    ("`ALL_PROXY`", "Stands in for either."),
    ("`NO_PROXY`", "Hosts, domains, addresses or ranges that skip them, comma-separated; `*` is all."),
]


def table(*rows):
    head, *body = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def marked(name):
    return f"`{name}`" + " 📄" * (name in FROM_FILES)


def meanings():
    body = ast.parse(inspect.getsource(Settings)).body[0].body
    return {
        field.target.id.upper(): after.value.value
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def settings_page():
    sections, meaning = [], meanings()
    for name, field in FIELDS.items():
        if name in SECTIONS:
            sections.append((SECTIONS[name], rows := []))
        shown = isinstance(field.default, str | int | float | Path) and name != "SYSTEM_PROMPT"
        default = str(field.default).lower() if field.default is False else str(field.default)
        rows.append((marked(name), f"`{default}`" if shown and default else "", meaning[name]))
    parts = ["# Settings", NOTICE, SOURCES]
    for title, rows in sections:
        parts += [f"## {title}", table(("Setting", "Default", "Meaning"), *rows)]
    vendors = [
        (f"`{name}`", marked(f"{name.upper()}_API_KEY"), f"`{name.upper()}_BASE_URL`", f"`{row.base_url}`")
        for name, row in VENDORS.items()
    ]
    parts += ["## Vendors", table(("Prefix", "Key", "Address", "Default address"), *vendors)]
    return [*parts, "## The machine's proxy", table(("Variable", "Meaning"), *PROXIES)]


def commands_page():
    who = {Role.MEMBER: "member", Role.GROUP_ADMIN: "group's admin", Role.BOT_ADMIN: "bot admin"}
    in_chat = [
        (
            f"`{f'/{command.name} {command.usage}'.strip()}`"
            + "".join(f", `/{alias}`" for alias in command.aliases),
            command.description,
            *(who[least_role(command.right, True, private)] for private in (True, False)),
        )
        for feature in all_features()
        for command in feature.commands
    ]
    _, *actions = parser()._actions
    in_terminal = [(f"`thinkaloud {a.option_strings[0]}`", a.help) for a in actions if a.option_strings]
    (commands,) = (action for action in actions if isinstance(action, argparse._SubParsersAction))
    for choice in commands._choices_actions:
        command = commands.choices[choice.dest]
        usage = " ".join(command.format_usage().split()).removeprefix("usage: ").replace(" [-h]", "")
        options = [f"`{a.option_strings[0]}`: {a.help}" for a in command._actions[1:] if a.option_strings]
        in_terminal.append((f"`{usage}`", ". ".join([choice.help, *options])))
    return [
        *("# Commands", NOTICE, COMMANDS, "## In Telegram"),
        "The last two columns give the least role that may send the command. To change a setting or to\n"
        "touch what is someone else's, you may need [more rights](admins.md#rights).",
        table(("Command", "What it does", "In private", "In a group"), *in_chat),
        "## In a terminal",
        "In a clone, write `scripts/run` in place of `thinkaloud`. `chat` and `ask` need no token.",
        table(("Command", "What it does"), *in_terminal),
    ]


def keys_page():
    rows = [(f"`{key}`", holds) for feature in all_features() for key, holds in feature.storage.keys.items()]
    return ["# The features' keys", NOTICE, KEYS, table(("Key", "Holds, and its bound"), *rows)]


PAGES = {"docs/keys.md": keys_page, "docs/settings.md": settings_page, "docs/commands.md": commands_page}


def text_of(page):
    return "\n\n".join(PAGES[page]()) + "\n"


@pytest.mark.parametrize("page", PAGES)
def test_a_reference_page_agrees_with_the_code(page):
    assert (ROOT / page).read_text("utf-8") == text_of(page), "Run scripts/docs."


def test_the_diagram_has_just_the_moves_of_a_run():
    drawn = re.findall(r"(?m)^ +(\w+) --> (\w+)", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert set(drawn) == {(old.__name__, new.__name__) for old in MOVES for new in MOVES[old]}


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links_in(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    pictures = re.findall(r'<img src="(.+?)"', page.read_text("utf-8"))
    return [unquote(target) for target in [*targets, *pictures] if target and "://" not in target]


def anchors_in(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = [text.content for tag, text in pairwise(parsed(page)) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in links_in(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_page_picture_or_anchor_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The bot's `run`\n\n```sh\n# comment\n```\n\n"
        "[a](#the-bots-run) [b](page.md#comment) [c](gone.md) ![d](gone.png) `[e](code.md)`"
    )
    assert broken_links(page) == ["page.md#comment", "gone.md", "gone.png"]


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link for link in links_in(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= linked


def test_the_example_names_only_real_settings():
    named = set(re.findall(r"(?m)^#? ?([A-Z_]+)=", (ROOT / ".env.example").read_text("utf-8")))
    assert {"TELEGRAM_BOT_TOKEN", "MODEL"} <= named <= NAMES


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / page).write_text(text_of(page), "utf-8")

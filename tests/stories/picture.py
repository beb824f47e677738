"""Draws docs/card.svg from what the real bot sends to the fake Telegram. Run it with `python -m`."""

import asyncio
import contextlib
import tempfile
import textwrap
from html import escape
from pathlib import Path

import pytest

from bot.store.embedded.server import embedded_server
from tests.fakes.model import FakeModel, Say
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.stories.world import World

TARGET = Path(__file__).parents[2] / "docs" / "card.svg"
QUESTION = "Can we play outside in Guangzhou? And what is 30 °C in Fahrenheit?"
SCRIPT = [
    Say("I need today's weather.", calls=[("get_weather", {"city": "Guangzhou"})], delay=1.2),
    Say("Now the conversion.", calls=[("calculator", {"expression": "30 * 9 / 5 + 32"})], delay=1.2),
    Say("Guangzhou has a thunderstorm, so play indoors. 30 °C is 86 °F.", delay=1.2),
]
PANEL, GAP, LINE, COLUMNS = 420, 50, 21, 42


async def card_versions(folder):
    async with (
        embedded_server(folder) as url,
        FakeTelegram() as telegram,
        FakeModel(*SCRIPT) as model,
        FakeWeb() as web,
    ):
        world = World(telegram, model, web, url, folder, pytest.MonkeyPatch())
        await world.start()
        card = await world.ask(world.member, QUESTION)
        await world.close()
    return card.versions


def wrapped(text):
    return [
        piece
        for line in text.split("\n")
        for piece in textwrap.wrap(line, COLUMNS, subsequent_indent=" " * 6 * (not line[:1].isalnum()))
        or [""]
    ]


def box(x, y, width, height, fill):
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="{min(12, width)}" fill="{fill}"/>'


def words(x, y, lines, extra='fill="#111"'):
    return "".join(
        f'<text x="{x}" y="{y + LINE * n}" {extra}>{escape(line)}</text>' for n, line in enumerate(lines)
    )


def panel(x, version):
    """The shapes of one screen, and their height. A quote is folded to three lines, as clients show it."""
    asked = wrapped(QUESTION)
    shapes = [box(x + 40, 14, PANEL - 54, LINE * len(asked) + 16, "#effdde"), words(x + 52, 37, asked)]
    top = LINE * len(asked) + 42
    quote = "".join(version.styled("expandable_blockquote"))
    lines, folded = wrapped(version.text.removesuffix(quote).strip()), wrapped(quote)[:3] if quote else []
    height = LINE * (len(lines) + len(folded)) + (36 if folded else 16)
    shapes += [box(x + 14, top, PANEL - 44, height, "#fff"), words(x + 26, top + 23, lines)]
    if folded:
        y, tall = top + LINE * len(lines) + 18, LINE * len(folded) + 8
        shapes += [box(x + 26, y, PANEL - 68, tall, "#e8f1fa"), box(x + 26, y, 3, tall, "#3d8bd4")]
        shapes += [words(x + 38, y + 19, folded, 'fill="#345"'), words(x + PANEL - 62, y + tall - 8, ["▾"])]
    bottom = top + height
    for label in version.buttons:
        shapes.append(box(x + 14, bottom + 4, PANEL - 44, 30, "#6f93b5"))
        shapes.append(words(x + PANEL // 2 - 8, bottom + 24, [label], 'fill="#fff" text-anchor="middle"'))
        bottom += 34
    return "".join(shapes), bottom + 14


def draw(working, answered):
    (left, first), (right, second) = panel(0, working), panel(PANEL + GAP, answered)
    height, width = max(first, second), 2 * PANEL + GAP
    screens = box(0, 0, PANEL, height, "#c9dbea") + box(PANEL + GAP, 0, PANEL, height, "#c9dbea")
    arrow = words(PANEL + GAP // 2, height // 2, ["→"], 'fill="#888" font-size="28" text-anchor="middle"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" xml:space="preserve" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="15">{screens}{left}{right}{arrow}</svg>\n'
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        versions = asyncio.run(card_versions(Path(scratch)))
    TARGET.write_text(draw(next(v for v in versions if "↳ 86" in v.text), versions[-1]), "utf-8")

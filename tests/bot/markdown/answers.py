"""Answers made at random, and what Telegram shows of an answer."""

import itertools
import re
from collections import Counter
from dataclasses import asdict

from hypothesis import strategies as st

from bot.markdown.plain import render
from bot.markdown.text import split
from tests.fakes.telegram import Version, parse


def entities(text):
    """The spans in the Bot API's form."""
    return [{key: value for key, value in asdict(span).items() if value is not None} for span in text.spans]


def screen(markdown):
    """The messages as Telegram shows them. None may be refused or lose an entity."""
    messages = [Version(*parse(part.text, entities(part))) for part in split(render(markdown))]
    assert not any(message.dropped for message in messages)
    return messages


def styled(markdown, type):
    return [stretch for message in screen(markdown) for stretch in message.styled(type)]


# Each W becomes a word that occurs nowhere else. H is a table's heading, which a wide table repeats.
FRAGMENTS = [
    *[
        "W",
        " W ",
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "    ",
        "\t",
        "*",
        "**",
        "_",
        "__",
        "~~",
        "`",
        "\\",
        "|",
        "[",
        "]",
        "(",
        ")",
    ],
    *[" **W** ", " *W* ", " `W` ", " **W `W` [W](https://example.com/a) W** ", "<W>", "&W;", "$W$", "W*W*W"],
    *["\n```\n", "\n```py\n", "\n~~~ W W\n", "\n> ", "\n# ", "\n- ", "\n3. ", "\n---\n", "\n[W]: /W 'W'\n"],
    *[
        "[W](https://example.com)",
        '![W](http://a.example/b "W")',
        "[W](W)",
        "](tg://W)",
        "](https://a.example)",
    ],
    *["\n# W *W* W ~~W~~ ", "\n> **W *W* W**"],
    *["\n\n| H | H |\n|-|-:|\n| W | W | W |\n", "| W ", f"[W](https://example.com/{'x' * 900})"],
    *[
        "\n+ ",
        "\n* ",
        "\n  - ",
        "\n- [x] ",
        "\n$$\n",
        "$$",
        "$",
        "\\(",
        "\\)",
        "\\frac{W}{W}",
        "\\_",
        "&amp;",
    ],
    *["<b>", "</b>", "<br>", "<li>", "</li>", "<code>W</code>", "<sup>W</sup>", "\n<table>\n", " a.com "],
    *["😀", "👩‍👩‍👧", "汉字：", "\x00", "\ud83d", "\u200b", "\u202e", "\u2028", "\xa0"],
]
fragments = st.sampled_from(FRAGMENTS) | st.text(st.characters(exclude_characters="WH⟦⟧-"), max_size=3)
passages = st.tuples(st.lists(fragments, max_size=25).map("".join), st.sampled_from([1, 1, 1, 8, 150]))


def _numbered(passages):
    numbers = itertools.count()
    template = "".join(passage * times for passage, times in passages)
    return re.sub("[WH]", lambda found: f"⟦{found[0]}{next(numbers)}⟧", template)


answers = st.lists(passages, min_size=1, max_size=4).map(_numbered)


def assert_every_word_once(answer, shown):
    words = re.compile(r"⟦[WH]\d+⟧")
    seen = Counter(words.findall(shown))
    assert set(seen) == set(words.findall(answer))
    assert all(count == 1 for word, count in seen.items() if "W" in word)

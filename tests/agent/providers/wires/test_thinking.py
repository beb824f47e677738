import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.providers.wires.thinking import ThinkingSplitter
from agent.transcript import Restart


def split(pieces):
    """The reasoning and the answer, as someone who watches the deltas sees them."""
    splitter, seen = ThinkingSplitter(), {"reasoning": "", "text": ""}
    for piece in pieces:
        splitter.feed(piece)
    splitter.feed("", last=True)
    for event in splitter.out:
        if isinstance(event, Restart):
            seen = dict.fromkeys(seen, "")
        else:
            seen[event.channel] += event.text
    assert seen["text"] == "".join(splitter.answer)
    return seen["reasoning"], seen["text"]


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>Hm.</think>\n\nFour.", "Hm.", "Four."),
        ("\n<thinking> I add </thinking> Four.", " I add ", "Four."),
        ("Hm.\n</think>\n\nFour.", "Hm.\n", "Four."),
        ("So four. </think> Four.", "So four. ", "Four."),
        ("A stray ` tick\n</think>Four.", "A stray ` tick\n", "Four."),
        ("<think>Never closed", "Never closed", ""),
        ("<think>Hm.<final>Four.</final>", "Hm.", "Four."),
        ("<think> Notes. <final> Four </final>", " Notes. ", "Four "),
        ("<think>Hm.</think><final>Four.</final>", "Hm.", "Four."),
        ("<think>Use <final> tags.\n<final>Four.", "Use <final> tags.\n", "Four."),
        ("<think>Not `</think>` yet.</think>Four.", "Not `</think>` yet.", "Four."),
        ("<think>```py\nx</think>Four.", "```py\nx", "Four."),
        ("<think>Hm.</think>Four.</think>", "Hm.", "Four."),
        ("Well.\n<think>Hm.</think>Four.", "Hm.", "Well.\nFour."),
    ],
)
def test_reasoning_is_split_off(text, reasoning, answer):
    assert split([text]) == split(text) == (reasoning, answer)


@pytest.mark.parametrize(
    "text",
    [
        "Strip `<think>` and `</think>` first.",
        "```xml\n<think>\nnotes\n</think>\n```\nThat is the form.",
        "~~~\n</think>\n~~~",
        "````\n```\n</think>\n```\n````",
        "Like so:\n\n    <think>x",
        "Models wrap it in <think> and </think> tags.",
        'Action Input: {"query": "</think>"}',
        "A <final>x</final> element.",
        "  1 < 2, List<String>, ~5 and <thin",
    ],
)
def test_a_tag_that_is_only_text_stays(text):
    assert split([text]) == split(text) == ("", text)


PARTS = [
    "<think>",
    "</think>",
    "<final>",
    "</final>",
    "<",
    "`",
    "```",
    "~",
    "\n",
    " ",
    "a",
    '"',
    "\ud83d",
    "\ude00",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), st.integers(1, 9))
def test_any_chunking_gives_the_same_result(text, size):
    assert split(text[start : start + size] for start in range(0, len(text), size)) == split([text])

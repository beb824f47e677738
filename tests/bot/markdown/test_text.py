import pytest

from bot.markdown.text import MAX_UNITS, MAX_URL_BYTES, Span, Text, split


def covered(text, type):
    """The stretches of a text that spans of one type cover."""
    raw = text.text.encode("utf-16-le")
    return [
        raw[2 * span.offset : 2 * span.end].decode("utf-16-le") for span in text.spans if span.type == type
    ]


def test_offsets_count_utf16_units():
    text = "😀 " + Text.styled("a" + Text.styled("𝒳", "text_link", url="https://example.com"), "bold") + "!"
    assert (text.text, text.units) == ("😀 a𝒳!", 7)
    assert text.spans == (Span("bold", 3, 3), Span("text_link", 4, 2, "https://example.com"))


def test_join_counts_its_separator():
    text = Text.join("🙂", ["a", Text.styled("", "bold"), Text.styled("b", "pre", language="c")])
    assert text == Text("a🙂🙂b", (Span("pre", 5, 1, language="c"),))


@pytest.mark.parametrize("blank", ["", " \n\t", "\u200b\u2800\ufeff", "\x01", "\U000e0020"])
def test_blank_text_is_false_and_makes_no_message(blank):
    assert not Text(blank)
    assert split(Text.styled(blank, "bold")) == []


def test_text_at_the_limit_is_one_message():
    text = Text.styled("a " * 2047 + "bc", "italic")
    assert split(text) == [text]


@pytest.mark.parametrize(
    ("head", "separator", "tail"),
    [
        ("a" * 3000, "\n\n", "b\nc d" * 400),
        ("a" * 3000, "\n", "b c" * 600),
        ("a" * 3000, " ", "b" * 2000),
        ("a" * 100, " ", "b" * 4096),
        ("字" * 3000 + "。", "", "字" * 2000),
    ],
    ids=["paragraph", "line", "word", "long word", "sentence"],
)
def test_cuts_at_the_strongest_boundary(head, separator, tail):
    assert split(Text(head + separator + tail)) == [Text(head), Text(tail)]


@pytest.mark.parametrize("character", ["😀", "👍🏽", "👩‍👩‍👧", "e\u0301"])
def test_never_cuts_inside_a_character(character):
    parts = split(Text("x" + character * 5000))
    assert "".join(part.text for part in parts) == "x" + character * 5000
    assert all(part.units <= MAX_UNITS for part in parts)
    assert {part.text.replace(character, "") for part in parts} == {"x", ""}


def test_code_keeps_its_language_and_indentation_across_cuts():
    code = "\n".join(f"    line_{n} = {n}" for n in range(700))
    parts = split(Text.styled(code, "pre", language="python"))
    assert len(parts) == 4
    assert "\n".join(part.text for part in parts) == code
    assert all(part.spans == (Span("pre", 0, part.units, language="python"),) for part in parts)


def test_no_message_has_over_100_spans():
    words = [f"w{n}" for n in range(500)]
    parts = split(Text.join(" ", (Text.styled(word, "bold") for word in words)))
    assert [len(part.spans) for part in parts] == [100] * 5
    assert [word for part in parts for word in covered(part, "bold")] == words


def test_long_addresses_spread_over_messages():
    links = [Text.styled(f"w{n}", "text_link", url=f"https://example.com/{n:0900}") for n in range(20)]
    parts = split(Text.join(" ", links))
    assert all(sum(len(span.url) for span in part.spans) <= MAX_URL_BYTES for part in parts)
    assert sum(len(part.spans) for part in parts) == 20


def test_a_span_that_fits_no_message_leaves_its_words():
    link = Text.styled("here", "text_link", url="https://example.com/" + "a" * MAX_URL_BYTES)
    assert split("see " + link) == [Text("see here")]


def test_a_long_gap_makes_no_blank_message():
    assert [part.text.strip() for part in split(Text("a" + " " * 9000 + "b" + "\n" * 9000))] == ["a", "b"]


def test_unsendable_characters_are_replaced_in_place():
    [part] = split("a\x00\ud83d\rb\u2028" + Text.styled("c", "bold"))
    assert part.text == "a\ufffd\ufffd\nb\nc"
    assert covered(part, "bold") == ["c"]

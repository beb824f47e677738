import subprocess
import sys

import pytest
from hypothesis import given, settings

from bot.markdown.plain import render
from bot.markdown.text import Text
from tests.bot.markdown.answers import answers, assert_every_word_once, screen, styled


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and a*b*c and 2 * 3 * 4",
        "(a+b)*(c+d)*(e+f), x**2 + y**2, 2**3**4",
        "pass **kwargs to get x**y",
        "长*宽*高",
        "pkg/__init__.py, __init__, __init_subclass__ and __main__.py",
        "Set max_size to 5, or _private, or snake_case_name",
        "f(*args, **kwargs) and g(*args, **kwargs)",
        "*.py, *.*, src/**/*.js and lib/**/*.ts",
        'SELECT COUNT(*), "*" or "*" /*note*/ int *p, *q;',
        "List<String> a<b>c <div>\nhello\n</div> <https://example.com>",
        "$5 and $10, US$3 or 4$, ~5 to ~10",
        "a || b || c",
        r"C:\Users\_me\*.txt \\server\share \d+\.\d+\* .*foo.*",
        "7. seven\n7. again\n10) ten\n\n1986. A year",
        "See [the docs][1].\n\n[1]: https://example.com 'Title'",
        "items[0](x) [a](/relative) [b](http://) [c](javascript:alert(1)) [d](http://localhost:80) [e]()",
        "[a](tg://user?id=1) [b](https://example.com:99999) [c](https://a b.com) [d](mailto:a@b.com)",
        "[long](https://example.com/" + "a" * 4000 + ")",
        ">>> 1 + 1\n>= 3\n#hashtag",
        "**unclosed and `unclosed",
        "```python",
        "trailing backslash\\\nnext",
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_formatting_stays_as_written(text):
    assert render(text) == Text(text)


@pytest.mark.parametrize(
    ("markdown", "text", "type", "stretches"),
    [
        ("😀 **a** and **b:** c", "😀 a and b: c", "bold", ["a", "b:"]),
        ("**注意：**这是**“重点”**内容", "注意：这是“重点”内容", "bold", ["注意：", "“重点”"]),
        ("**A**pple, **/start**, **x**.**y**", "Apple, /start, x.y", "bold", ["A", "/start", "x", "y"]),
        ("**2*3*4** __two words__", "2*3*4 two words", "bold", ["2*3*4", "two words"]),
        ("**one\r\ntwo**", "one\ntwo", "bold", ["one\ntwo"]),
        ("*a*, (_b c_) ***d*** **e *f***", "a, (b c) d e f", "italic", ["a", "b c", "d", "f"]),
        ("~~old~~ new", "old new", "strikethrough", ["old"]),
        ("`**a**` and `` ` ``", "**a** and `", "code", ["**a**", "`"]),
        ("## C# **now**\ntext", "C# now\ntext", "bold", ["C# now"]),
        ("- a\n    * **b**\n\n    c\n\n---", "• a\n    • b\n\n    c\n\n──────────", "bold", ["b"]),
        ("> a\n> > b\n\nc", "a\n> b\n\nc", "blockquote", ["a\n> b"]),
        ("> ```\n> a\n> ```", "a", "pre", ["a"]),
        ("so:\n```py\nif a:\n    **b**", "so:\nif a:\n    **b**", "pre", ["if a:\n    **b**"]),
        ("1. run\n   ```sh\n   ls\n   ```\n2. end", "1. run\nls\n2. end", "pre", ["ls"]),
        ("1. ```py title=a.py\n   x\n   ```", "1. py title=a.py\nx", "pre", ["x"]),
        ("````\n```\na\n```\n````", "```\na\n```", "pre", ["```\na\n```"]),
        ("so:\n\n    # *a*", "so:\n\n    # *a*", "pre", ["    # *a*"]),
    ],
)
def test_formatting(markdown, text, type, stretches):
    assert render(markdown).text == text
    assert styled(markdown, type) == stretches


@pytest.mark.parametrize(
    ("markdown", "text", "url"),
    [
        ("[a](https://example.com/A_(b)?c=1&amp;d)", "a", "https://example.com/A_(b)?c=1&amp;d"),
        ('[a [1]](<https://example.com/> "The title")', 'a [1] "The title"', "https://example.com/"),
        ("[`code`](https://example.com/)", "code", "https://example.com/"),
        ("![a cat](https://example.com/cat.png)", "a cat", "https://example.com/cat.png"),
        ("![](https://example.com/cat.png)", "https://example.com/cat.png", "https://example.com/cat.png"),
        ('<a href="https://example.com/">a</a>', "a", "https://example.com/"),
        ('<img src="https://example.com/a.png" alt="a cat">', "a cat", "https://example.com/a.png"),
        ("Done![more](https://例え.jp/道)", "Done!more", "https://例え.jp/道"),
    ],
)
def test_links(markdown, text, url):
    [message] = screen(markdown)
    assert (message.text, [entity.get("url") for entity in message.entities]) == (text, [url])


def test_a_narrow_table_is_aligned():
    table = "Teas:\n| Tea | °C |\n|:--|--:|\n| 龙井 | 80 |\n| **Assam** | 100 | |\n| `a|b` \\| | 5 |"
    assert styled(table, "pre")[0].splitlines() == [
        "Tea     °C",
        "-----  ---",
        "龙井    80",
        "Assam  100",
        "a|b |    5",
    ]


def test_a_wide_table_becomes_entries():
    taste = "grassy and sweet, with a long finish"
    table = f"Tea | Taste | Unused\n-|-|-\nSencha | {taste} | |\nAssam | malty"
    assert render(table).text == f"Unused\n\nTea: Sencha\nTaste: {taste}\n\nTea: Assam\nTaste: malty"
    assert styled(table, "bold") == ["Tea: Sencha", "Tea: Assam"]


def test_a_table_keeps_its_links():
    assert styled("| a |\n|-|\n| [b](https://example.com) |", "text_link") == ["b"]


def test_a_long_heading_does_not_multiply_the_answer():
    table = f"| {'h' * 2000} |\n|-|\n" + "| a |\n" * 2000
    assert len(render(table).text) < len(table)


def test_a_long_program_stays_code():
    code = "\n".join(f"    total_{n} = a*b*{n}  # **{n}**" for n in range(400))
    answer = f"```python\n{code}\n```\nThat is **all**."
    assert "\n".join(styled(answer, "pre")) == code
    assert {message.entities[0]["language"] for message in screen(answer)} == {"python"}
    assert screen(answer)[-1].text.endswith("\nThat is all.")


def test_every_one_of_500_bold_spans_is_bold():
    words = [f"w{n}" for n in range(500)]
    assert styled(" ".join(f"**{word}**" for word in words), "bold") == words


@pytest.mark.parametrize(
    ("inner", "type"), [("[a](https://example.com)", "text_link"), ("*a*", "italic"), ("`a`", "code")]
)
def test_nested_spans_count_as_telegram_counts_them(inner, type):
    assert len(styled("> **so " + f"{inner} and " * 200 + "on**", type)) == 200


def test_thousands_of_emoji():
    assert "".join(styled("**" + "😀" * 5000 + "**", "bold")) == "😀" * 5000


@pytest.mark.parametrize(
    "answer",
    ["> " * 2000 + "core", "- " * 2000 + "core", "*a " * 2000 + "core" + " a*" * 2000, "[" * 2000 + "core"],
    ids=["quotes", "lists", "emphasis", "brackets"],
)
def test_deep_nesting_keeps_its_core(answer):
    assert sum(message.text.count("core") for message in screen(answer)) == 1


def test_plain_text_does_not_load_the_parser():
    program = (
        "import sys, bot.markdown.plain as m; m.render('- a_b'); print('bot.markdown.inline' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(answers)
def test_every_word_reaches_the_screen_once(answer):
    assert_every_word_once(answer, "".join(message.text for message in screen(answer)))

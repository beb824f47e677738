"""A model's Markdown as Telegram text and entities, with nothing lost.

Telegram has no block layout, so lines stay as they were written, numbering and indentation included. Only
code blocks, quotes, tables, headings, bullets and rules change. One pass over the lines finds them: a
CommonMark block parser would drop reference definitions, surplus cells and whatever is nested too deep.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator

from bot.view.table import is_rule, render_table, split_row
from bot.view.text import Text

_INLINE_MARK = re.compile(r"[*`]|(?<!\w)_|~~|\]\(")
_ITEM = re.compile(r"[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t]++")
_BULLET = re.compile(r"^([ \t]*+)[-*][ \t]++")
_FENCE = re.compile(
    rf"(?P<lead>{_ITEM.pattern}|[ \t]*+)(?P<marks>`{{3,}}+(?!.*`)|~{{3,}}+(?!.*~))(?P<info>.*)"
)
_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9+#._-]{0,31}(?!\S)")
_QUOTE = re.compile(r"[ \t]*+>(?: |$|(?=[^\W\d]|\*))")  # not `>>> x`, `>= 3` or `>5`
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]++(?=\S)")
_RULE = re.compile(r" {0,3}([-*_])(?: ?\1){2,}+\s*+$")
_INDENT = re.compile(r" {4}|\t")


def render(markdown: str) -> Text:
    """Format an answer, whole or cut off anywhere, in time linear in its length."""
    lines = re.split(r"\r\n?|\n", markdown.rstrip().lstrip("\r\n"))
    return Text.join("\n", _blocks(deque(lines), quoted=False))


def _blocks(lines: deque[str], *, quoted: bool) -> Iterator[Text]:
    in_list, after_blank = False, True
    while lines:
        line = lines[0]
        if not line.strip():
            yield Text(lines.popleft())
        elif fence := _FENCE.match(line):
            yield _fenced_code(lines, fence)
        elif after_blank and not in_list and _INDENT.match(line) and not _ITEM.match(line):
            yield Text.styled("\n".join(_take_while(lines, _INDENT.match)), "pre")
        elif not quoted and _QUOTE.match(line):  # Telegram has one level of quotes; deeper ones keep their >
            yield _quote(_take_while(lines, _QUOTE.match))
        elif heading := _HEADING.match(line):
            yield Text.styled(_inline(lines.popleft()[heading.end() :]), "bold")
        elif _RULE.match(line):
            lines.popleft()
            yield Text("──────────")
        elif _starts_table(lines):
            yield _table(lines)
        else:
            yield _paragraph(lines)
        after_blank = not line.strip()
        in_list = bool(_ITEM.match(line)) or (in_list and not line[:1].strip())


def _take_while(lines: deque[str], belongs: Callable[[str], object]) -> list[str]:
    taken = []
    while lines and belongs(lines[0]):
        taken.append(lines.popleft())
    return taken


def _starts_other_block(line: str) -> bool:
    return not line.strip() or any(start.match(line) for start in (_FENCE, _QUOTE, _HEADING, _RULE))


def _starts_table(lines: deque[str]) -> bool:
    return len(lines) > 1 and "|" in lines[0] and is_rule(lines[1])


def _paragraph(lines: deque[str]) -> Text:
    first = _BULLET.sub(r"\1• ", lines.popleft())
    rest = _take_while(
        lines, lambda line: not (_starts_other_block(line) or _ITEM.match(line) or _starts_table(lines))
    )
    return _inline("\n".join([first, *rest]))


def _fenced_code(lines: deque[str], fence: re.Match[str]) -> Text:
    lead, marks, info = fence["lead"], fence["marks"], fence["info"].strip()

    def indentation(line: str) -> int:
        return len(line) - len(line.lstrip(" \t"))

    def is_code(line: str) -> bool:
        bare = line.strip()
        return len(bare) < len(marks) or bool(bare.strip(marks[0])) or indentation(line) > len(lead) + 3

    opening, body = lines.popleft(), _take_while(lines, is_code)
    closing = [lines.popleft()] if lines else []
    code = Text("\n".join(line[min(len(lead), indentation(line)) :] for line in body))
    if not code:
        return Text("\n".join([opening, *body, *closing]))
    language = found[0] if (found := _LANGUAGE.match(info)) else None
    # Whatever else stood on the opening line, a list's number or a file's name, goes above the block.
    caption = _BULLET.sub(r"\1• ", lead) + ("" if info == language else info)
    block = Text.styled(code, "pre", language=language)
    return caption.rstrip() + "\n" + block if caption.strip() else block


def _quote(lines: list[str]) -> Text:
    inner = Text.join(
        "\n", _blocks(deque(line.partition(">")[2].removeprefix(" ") for line in lines), quoted=True)
    )
    return Text.styled(inner, "blockquote") if inner else Text("\n".join(lines))


def _table(lines: deque[str]) -> Text:
    header, rule = lines.popleft(), lines.popleft()
    rows = _take_while(lines, lambda line: "|" in line and not _starts_other_block(line))
    cells = [[_inline(cell) for cell in split_row(line)] for line in [header, *rows]]
    return render_table(cells[0], split_row(rule), cells[1:]) or Text("\n".join([header, rule, *rows]))


def _inline(source: str) -> Text:
    if not _INLINE_MARK.search(source):
        return Text(source)
    from bot.view.inline import render_inline  # markdown-it takes 50 ms to import

    return render_inline(source)

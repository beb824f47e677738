"""Parses a model's Markdown into a tree that holds all of its text. CommonMark alone drops or alters some."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from agent.errors import ToolError

MAX_DEPTH = 16  # of lists and quotations, which leaves their text a few centimetres of the page
CONTAINERS = ("bullet_list", "ordered_list", "blockquote")
FOOTNOTE = re.compile(r"\[\^([^\s\[\]]+)\](:)?")
TASK_BOX = re.compile(r"\[([ xX])\](?=\s|$)")
# No formula holds its own opening mark, so a search that fails ends where the next one begins.
FORMULA = re.compile(
    r"""\$\$ [^$]++ \$\$
    | \$ (?: (?=[^$\n]*?[\\^_=]) [^\s$][^$\n]*+ | [a-zA-Z][^\s$]*+ ) (?<!\s) \$ (?!\w)
    | \\\( (?= [\sa-zA-Z]\W | [^()\\^_=]*+[\\^_=][^)] ) (?: [^\\] | \\[^()] )++ \\\)
    | \\\[ (?= \s | [^\[\]\\^_=]*+[\\^_=][^\]] ) (?: [^\\] | \\[^\[\]] )++ \\\]""",
    re.VERBOSE,
)
TIMES = re.compile(r"(?<=\d)\*+(?=\d)")  # as emphasis, 2*3*4 would read 234


def parsed(markdown: str) -> Node:
    """Returns the tree, which has the extra node types `footnote` and `formula`.

    A `definition` node is a link's definition that no link uses.
    """
    # The parser drops what lies deeper than its limit, so that is beyond ours. A list takes two levels.
    options = {"html": True, "inline_definitions": True, "maxNesting": 2 * MAX_DEPTH + 4}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("html_block")
    parser.block.ruler.before("reference", "footnote_text", _footnote_text)
    parser.block.ruler.before("reference", "formula_lines", _formula_lines, {"alt": ["paragraph"]})
    parser.inline.ruler.before("escape", "extras", _extra_inlines)
    defined = dict.fromkeys(found[1] for found in FOOTNOTE.finditer(markdown) if found[2])
    footnotes = {label: str(number) for number, label in enumerate(defined, 1)}
    tokens = parser.parse(markdown, {"footnotes": footnotes})
    _check_depth(tokens)
    _check_rows(tokens, re.split(r"\r\n?|\n", markdown))
    inline = (child for token in tokens for child in token.children or ())
    used = {child.attrs.get("href") or child.attrs.get("src") for child in inline}
    tokens = [token for token in tokens if token.type != "definition" or token.meta["url"] not in used]
    for token in tokens:
        if token.type == "definition":
            address = parser.normalizeLinkText(token.meta["url"])
            token.content = f"[{token.meta['label']}]: {address} {token.meta['title']}".strip()
    return Node(tokens)


def _footnote_text(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Reads a footnote's text as a paragraph. As a link's definition, `[^1]: Ibid.` would vanish."""
    found = FOOTNOTE.match(state.src, state.bMarks[line] + state.tShift[line])
    return bool(found and found[2]) and paragraph(state, line, end, silent)


def _formula_lines(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Reads a formula of several lines as one paragraph.

    Otherwise a minus that opens a line would be a bullet, and a lone = would vanish.
    """
    found = FORMULA.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[end - 1])
    if not found or "\n" not in found[0] or "\n\n" in found[0]:
        return False
    if not silent:
        state.line = line + found[0].count("\n") + 1
        state.push("paragraph_open", "p", 1)
        state.push("inline", "", 0).content = state.getLines(line, state.line, state.blkIndent, False).strip()
        state.push("paragraph_close", "p", -1)
    return True


def _extra_inlines(state: StateInline, silent: bool) -> bool:
    """Reads a formula, a product such as 2*3, a task's box or a footnote's mark."""
    source = state.src
    start = state.pos
    end = state.posMax
    footnotes: dict[str, str] = state.env["footnotes"]
    if found := FORMULA.match(source, start, end):
        kind = "formula"
        content = found[0]
    elif found := TIMES.match(source, start, end):
        kind = "text"
        content = found[0]
    elif start == 0 and (found := TASK_BOX.match(source)):
        kind = "text"
        content = "☐" if found[1] == " " else "☒"
    elif (found := FOOTNOTE.match(source, start, end)) and found[1] in footnotes:
        kind = "footnote"
        content = footnotes[found[1]]
    else:
        return False
    if not silent:
        state.push(kind, "", 0).content = content
    state.pos = found.end()
    if kind == "footnote" and found[2] and source[start - 1 : start].strip():
        state.pos -= 1  # within a line, the colon is the sentence's
    return True


def _check_depth(tokens: list[Token]) -> None:
    depth = 0
    for token in tokens:
        if token.type.startswith(CONTAINERS):
            depth += token.nesting
        if depth > MAX_DEPTH:
            raise ToolError(f"Lists and quotations can be nested {MAX_DEPTH} deep. Use fewer levels.")


def _check_rows(tokens: list[Token], lines: list[str]) -> None:
    """Refuses a row that has more cells than its header, since the parser would drop them."""
    width = 0
    for token in tokens:
        if token.type == "table_open":
            width = 0
        elif token.type == "th_open":
            width += 1
        elif token.type == "tr_open" and token.map and width:
            row = lines[token.map[0]].lstrip("> \t")
            cells = re.split(r"(?<!\\)\|", row.removeprefix("|"))
            if any(cell.strip() for cell in cells[width:]):
                raise ToolError(
                    f"The row {row[:80]!r} has more cells than its table's header, which has {width}. "
                    r"Add headings, or write a | within a cell as \|."
                )

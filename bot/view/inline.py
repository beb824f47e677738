"""Markdown within a paragraph: emphasis, code and links.

markdown-it pairs the marks. Which marks may pair is stricter here than in CommonMark, because a model's
prose is full of arithmetic, globs and identifiers: where a mark could be content, it stays. Backslashes,
`&amp;` and `<tags>` are always content.
"""

import re
import string
from collections import Counter

from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token

from bot.view.text import MAX_URL_BYTES, Span, Text

_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_RUN = re.compile(r"\*+|_+|~+")
_PLAIN = re.compile(r"[^*_~`\[!]+|[\[!]|~(?!~)")
# Only addresses that Telegram is sure to take. Any other link, tg:// included, stays as it was written.
_LINK = re.compile(
    r"""(?: (?<!\w) ! )? \[ (?P<label> (?: [^\[\]] | \[ [^\[\]]*+ \] )*+ ) \]
    \( [ ]? (?P<angle> < )?
    (?P<url> https?:// [\w-]{1,63}+ (?: \. [\w-]{1,63}+ ){1,8}+ (?: : (?P<port> [1-9][0-9]{0,4} ) )?
        (?: [/?\#] (?: [^\s()<>] | \( [^\s()<>]*+ \) )*+ )? )
    (?(angle) > ) (?: [ ]++ (?P<title> "[^"\n]*+" | '[^'\n]*+' | \( [^()\n]*+ \) ) )? [ ]? \)""",
    re.VERBOSE | re.IGNORECASE,
)


def render_inline(source: str, *, links: bool = True) -> Text:
    state = _State(source, _PARSER, {"links": links}, [])
    _PARSER.inline.tokenize(state)
    for pair_marks in _PARSER.inline.ruler2.getRules(""):
        pair_marks(state)
    tokens = [token for token in state.tokens if token.type != "text" or token.content]
    _unpair_content(tokens)
    return _assemble(tokens)


class _State(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """Whether the run of marks at `start` may open or close a style."""
        run = _RUN.match(self.src, start)
        assert run
        before = self.src[start - 1 : start] or " "
        after = self.src[run.end() : run.end() + 2].ljust(2)
        return Scanned(_opens(before, run[0], after[0]), _closes(before, run[0], after), len(run[0]))


def _is_strong(marks: str) -> bool:
    return len(marks) > 1 and marks[0] != "_"


def _opens(before: str, marks: str, after: str) -> bool:
    if after.isspace() or after in ",;)]}" or (before == after and before in "\"'"):
        return False
    if _is_strong(marks):
        # From Thai upward come the scripts that put no spaces between words.
        if max(before, after) >= "\u0e00" and before != "\\":
            return True
        if before in "/:,-.=!?;" and after.isalnum():
            return True
    elif after in "./":
        return False
    return before.isspace() or before in "([\"'*_~" or not (before.isascii() or before.isalnum())


def _closes(before: str, marks: str, after: str) -> bool:
    if before.isspace() or before in "\\([{^":
        return False
    if _is_strong(marks):
        return not (before == "/" and after[0] in "/.") and not (before.isalnum() and after[0].isdigit())
    continues = after[0].isalnum() or after[0] in "([{" or (after[0] in "./" and after[1].isalnum())
    return before != "/" and not continues


def _plain(state: StateInline, silent: bool) -> bool:
    """Take plain text a run at a time; markdown-it's own rule stops at marks that mean nothing here."""
    found = _PLAIN.match(state.src, state.pos)
    if found:
        state.push("text", "", 0).content = found[0]
        state.pos = found.end()
    return found is not None


def _link(state: StateInline, silent: bool) -> bool:
    """A link or an image. markdown-it's own rule would decode its address and title, and rescan brackets."""
    found = _LINK.match(state.src, state.pos) if state.env["links"] else None
    if not found:
        return False
    url = found["url"]
    if not url.isprintable() or len(url.encode()) > MAX_URL_BYTES or int(found["port"] or 0) > 65535:
        return False
    label = render_inline(found["label"], links=False)
    # Telegram drops a link that covers code.
    label = Text(label.text, tuple(span for span in label.spans if span.type != "code"))
    link = Text.styled(label if label else url, "text_link", url=url)
    state.push("link", "", 0).meta["text"] = link + f" {found['title']}" if found["title"] else link
    state.pos = found.end()
    return True


def _unpair_content(tokens: list[Token]) -> None:
    """Give back the marks of pairs that are content after all, such as `__init_subclass__` and `*-*`."""
    opened: list[tuple[Token, int, int]] = []
    spaces = words = 0  # how many tokens so far held a space, and how many more than punctuation
    for index, token in enumerate(tokens):
        if token.nesting == 1:
            opened.append((token, spaces, words))
        elif token.nesting == -1:
            opening, spaces_before, words_before = opened.pop()
            is_phrase = spaces > spaces_before
            dunder = token.markup == "__" and not is_phrase
            power = is_phrase and _inside_word(tokens, index)  # `**kwargs and x**y`, unlike `**A**pple`
            if words == words_before or dunder or power:
                opening.nesting = token.nesting = 0
                opening.content = token.content = token.markup
        else:
            spaces += " " in token.content
            words += token.type != "text" or bool(token.content.strip(string.punctuation))


def _inside_word(tokens: list[Token], index: int) -> bool:
    before, after = tokens[index - 1], tokens[index + 1 : index + 2]
    edges = before.content[-1:] + "".join(token.content[:1] for token in after)
    return before.type == "text" and len(edges) == 2 and edges.isascii() and edges.isalnum()


def _assemble(tokens: list[Token]) -> Text:
    pieces: list[Text] = []
    styles: list[Span] = []
    depth: Counter[str] = Counter()  # a style inside itself adds nothing
    starts: dict[str, int] = {}
    offset = 0
    for token in tokens:
        if token.nesting:
            depth[token.tag] += token.nesting
            starts.setdefault(token.tag, offset)
            if not depth[token.tag]:
                start = starts.pop(token.tag)
                styles.append(Span(_STYLES[token.tag], start, offset - start))
            continue
        piece = token.meta.get("text", Text(token.content))
        pieces.append(Text.styled(piece, "code") if token.type == "code_inline" else piece)
        offset += piece.units
    whole = Text.join("", pieces)
    return Text(whole.text, (*styles, *whole.spans))


_PARSER = MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough"]).disable("fragments_join")
_PARSER.inline.ruler.at("text", _plain)
_PARSER.inline.ruler.before("text", "plain_link", _link)

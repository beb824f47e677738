"""What people send that has no `text`, rich messages and checklists, as Markdown for the model.

The input is Telegram's raw JSON. A type that is not known here still gives its words.
"""

import re
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bot.markdown.text import as_units, from_units

_MEDIA = ("photo", "video", "animation", "audio", "voice_note", "document")
# The styles that change what words mean. Bold and the like do not, and are left out as in any message.
_AROUND = {"strikethrough": "~~{}~~", "code": "`{}`", "superscript": "^({})", "subscript": "_({})"}
_MEANINGFUL_ENTITIES = ("mention", "text_mention", "bot_command", "text_link", *_AROUND)
_TARGETS = {
    "url": "url",
    "email_address": "email_address",
    "phone_number": "phone_number",
    "bank_card_number": "bank_card_number",
    "ton_address": "address",
}


class Media(NamedTuple):
    kind: str  # photo, video, animation, audio, voice_note or document
    file: dict[str, Any]  # with its `file_id`; of a photo, the largest size


@dataclass(slots=True)
class Content:
    """A message's text, with what was found in it. Each list is in reading order."""

    text: str = ""
    mentions: list[str] = field(default_factory=list)  # usernames, without the @
    text_mentions: list[dict[str, Any]] = field(default_factory=list)  # users
    commands: list[str] = field(default_factory=list)  # as written: "/ask@some_bot"
    media: list[Media] = field(default_factory=list)


def read_rich_message(message: dict[str, Any]) -> Content:
    reader = _Reader()
    return reader.finish(reader.blocks(message))


def read_quote(quote: dict[str, Any]) -> Content:
    """The part of a message that a reply quotes, rich or not."""
    reader = _Reader()
    return reader.finish(_lines(*map(reader.text, quote.get("rich_texts") or ())) or quote.get("text", ""))


def read_checklist(checklist: dict[str, Any], task_id: int | None = None) -> Content:
    """With `task_id`, as a reply to one task has it, only that task is shown under the title."""
    reader = _Reader()
    lines = [reader.text(_as_tree(checklist.get("title", ""), checklist.get("title_entities")))]
    for task in checklist.get("tasks") or ():
        if task_id in (None, task.get("id")):
            words = reader.text(_as_tree(task.get("text", ""), task.get("text_entities")))
            done = (task.get("completion_date") or 0) > 0
            lines.append(f"- {_box(done)}{words}")
    return reader.finish(_lines(*lines))


class _Reader:
    def __init__(self) -> None:
        self._found = Content()

    def finish(self, text: str) -> Content:
        self._found.text = text
        return self._found

    def blocks(self, parent: dict[str, Any], gap: str = "\n\n") -> str:
        return gap.join(filter(str.strip, map(self._block, parent.get("blocks") or ())))

    def text(self, node: Any) -> str:
        if isinstance(node, list):
            return "".join(map(self.text, node))
        if not isinstance(node, dict):
            return node if isinstance(node, str) else ""
        kind = node.get("type", "")
        words = self.text(node.get("text"))
        match kind:
            case "mention":
                self._found.mentions.append((node.get("username") or words).removeprefix("@"))
            case "text_mention" if node.get("user"):
                self._found.text_mentions.append(node["user"])
            case "bot_command":
                self._found.commands.append("/" + (words or node.get("bot_command", "")).removeprefix("/"))
            case "mathematical_expression":
                return f"${node.get('expression', '')}$"
            case "button":
                return self._button(node.get("button") or {})
            case "date_time" if isinstance(node.get("unix_time"), int):
                return f"{words} ({_utc(node['unix_time'])})".lstrip()
            case "reference" | "reference_link":
                name = f"[^{node.get('name') or node.get('reference_name', '')}]"
                return f"{name}: {words}" if kind == "reference" else words + name
        if kind in _AROUND and words:
            return _AROUND[kind].format(words)
        words = words or node.get("alternative_text", "")
        return _with_target(words, node.get(_TARGETS.get(kind, "url")))

    def _block(self, block: dict[str, Any]) -> str:
        body = self._body(block.get("type", ""), block)
        caption = block.get("caption")
        if isinstance(caption, dict) and "type" not in caption:  # a medium's; a table's is a text
            return _lines(body, self.text(caption.get("text")), self._credit(caption))
        return _lines(body, self.text(caption), self._credit(block))

    def _body(self, kind: str, block: dict[str, Any]) -> str:
        match kind:
            case "heading":
                return f"{'#' * block.get('size', 1)} {self.text(block.get('text'))}"
            case "pre":
                code = self.text(block.get("text"))
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
                return f"{fence}{block.get('language') or ''}\n{code}\n{fence}"
            case "divider":
                return "---"
            case "mathematical_expression":
                return f"$${block.get('expression', '')}$$"
            case "list":
                return _lines(*map(self._item, block.get("items") or ()))
            case "table":
                return self._table(block.get("cells") or [])
            case "buttons":
                return " ".join(map(self._button, block.get("buttons") or ()))
            case "map":
                place = block.get("location") or {}
                return f"[map: {place.get('latitude')}, {place.get('longitude')}]"
            case _ if kind in _MEDIA:
                return self._medium(kind, block.get(kind))
        words = _lines(self.text(block.get("summary")), self.text(block.get("text")), self.blocks(block))
        if "quote" in kind:
            return "\n".join(f"> {line}".rstrip() for line in words.splitlines())
        return words

    def _item(self, item: dict[str, Any]) -> str:
        marker = "- "
        if item.get("type"):  # the list is numbered
            label = item.get("label") or f"{item.get('value', 1)}."
            marker = f"{label} "
        box = _box(bool(item.get("is_checked"))) if item.get("has_checkbox") else ""
        return marker + box + self.blocks(item, "\n").replace("\n", "\n" + " " * len(marker))

    def _table(self, rows: list[list[dict[str, Any]]]) -> str:
        """A merged cell is repeated, so that every value stays under its heading."""
        grid: list[dict[int, str]] = [{} for _ in rows]
        for number, row in enumerate(rows):
            column = 0
            for cell in row:
                while column in grid[number]:
                    column += 1
                words = self.text(cell.get("text")).replace("|", "\\|").replace("\n", "<br>")
                rowspan = cell.get("rowspan") or 1
                colspan = cell.get("colspan") or 1
                for covered in grid[number : number + rowspan]:
                    covered.update(dict.fromkeys(range(column, column + colspan), words))
        width = max((column + 1 for cells in grid for column in cells), default=0)
        lines = [f"| {' | '.join(cells.get(column, '') for column in range(width))} |" for cells in grid]
        if rows and any(cell.get("is_header") for cell in rows[0]):
            lines.insert(1, "|" + "---|" * width)
        return _lines(*lines)

    def _medium(self, kind: str, file: Any) -> str:
        if isinstance(file, list):
            file = max(file, key=lambda size: size.get("width", 0) * size.get("height", 0), default=None)
        if not file:
            return f"[{kind}]"
        self._found.media.append(Media(kind, file))
        return f"[{kind}: {file['file_name']}]" if file.get("file_name") else f"[{kind}]"

    def _button(self, button: dict[str, Any]) -> str:
        return f"[button: {_with_target(self.text(button.get('text')), button.get('url'))}]"

    def _credit(self, node: dict[str, Any]) -> str:
        credit = self.text(node.get("credit"))
        return f"— {credit}" if credit else ""


def _as_tree(text: str, entities: list[dict[str, Any]] | None) -> list[Any]:
    """Turns a text with entities into the nodes of a rich text. Of nested entities, the outer one counts."""
    units = as_units(text)
    position = 0
    nodes: list[Any] = []
    for entity in sorted(entities or (), key=lambda entity: (entity["offset"], -entity["length"])):
        start = entity["offset"]
        end = start + entity["length"]
        if start >= position and entity["type"] in _MEANINGFUL_ENTITIES:
            nodes.append(from_units(units[position:start]))
            nodes.append(entity | {"text": from_units(units[start:end])})
            position = end
    return [*nodes, from_units(units[position:])]


def _with_target(words: str, target: str | None) -> str:
    is_shown = not target or words.rstrip("/") == re.sub("^https?://", "", target).rstrip("/")
    return words if is_shown or target == words else f"{words} ({target})".lstrip()


def _utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _box(checked: bool) -> str:
    return "[x] " if checked else "[ ] "


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))

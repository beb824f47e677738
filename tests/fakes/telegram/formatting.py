"""What Telegram makes of a message's text and keyboard.

TDLib, the real server's own library, does the parsing where its wheel is installed. Elsewhere offsets and
addresses get plain checks, and `parse_mode` is refused.
"""

import json
import re
from typing import NamedTuple

from .refusal import Refusal

try:
    import tdjson
except ImportError:
    tdjson = None
else:
    tdjson.td_execute(b'{"@type": "setLogVerbosityLevel", "new_verbosity_level": 0}')

HAS_TDLIB = tdjson is not None

TD_TYPES = {
    "bold": "Bold",
    "italic": "Italic",
    "underline": "Underline",
    "strikethrough": "Strikethrough",
    "spoiler": "Spoiler",
    "code": "Code",
    "pre": "Pre",
    "text_link": "TextUrl",
    "text_mention": "MentionName",
    "blockquote": "BlockQuote",
    "expandable_blockquote": "ExpandableBlockQuote",
}
# Telegram finds these itself, and ignores them in a request.
FOUND_TYPES = {
    "mention": "Mention",
    "hashtag": "Hashtag",
    "cashtag": "Cashtag",
    "bot_command": "BotCommand",
    "url": "Url",
    "email": "EmailAddress",
    "phone_number": "PhoneNumber",
}
API_TYPES = {f"textEntityType{td}": api for api, td in (TD_TYPES | FOUND_TYPES).items()}
API_TYPES["textEntityTypePreCode"] = "pre"
PARSE_MODES = {
    "html": {"@type": "textParseModeHTML"},
    "markdown": {"@type": "textParseModeMarkdown", "version": 1},
    "markdownv2": {"@type": "textParseModeMarkdown", "version": 2},
}
# TDLib checks entities offline only in a call that also reads these marks, so they travel as noncharacters.
MARKS, MASKS = "*_~|`[]", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
MASK, UNMASK = str.maketrans(MARKS, MASKS), str.maketrans(MASKS, MARKS)
CLEANED = re.compile(r"[\x00-\x08\x0b-\x1f\u030a\u0333\u033f\u2028-\u202e]")
BLANK = re.compile(r"[ \n\xa0\u1680\u180e\u2000-\u200f\u202e\u202f\u205f\u2800\u3000\ufeff\ufffc]*")
PLAIN_URL = re.compile(r"(?i)tg:|(https?://)?[^\s/:.]+(\.[^\s/:.]+)+(:\d{1,5})?([/?#]|$)")
PLAIN_FINDER = re.compile(
    r"(?<![\w/@])(?:(?P<url>https?://\S*[^\s.,!?)])|(?P<bot_command>/\w{1,64}(?:@\w{3,32})?)|(?P<mention>@\w{4,32}))"
)


class Formatted(NamedTuple):
    text: str
    entities: list
    dropped: int = 0  # entities past the hundredth, which Telegram ignores without a word


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def covered(text, entity):
    start = 2 * entity["offset"]
    return text.encode("utf-16-le")[start : start + 2 * entity["length"]].decode("utf-16-le")


def parse(text, entities=None, parse_mode=None, *, limit=4096, too_long="message is too long"):
    """The text and entities that a reader gets. Raises `Refusal` where Telegram would."""
    if not text:
        raise Refusal("message text is empty")
    if re.search(r"[\ud800-\udfff]", text):
        raise Refusal("strings must be encoded in UTF-8")
    if len(text.encode()) > 32768:
        raise Refusal("text is too long")
    if parse_mode:
        text, entities = _parse_markup(text, parse_mode)
    else:
        text, entities = _check_entities(
            text, [e for e in entities or () if e.get("type") not in FOUND_TYPES]
        )
    text, entities = _trim(text, entities)
    if BLANK.fullmatch(text):
        raise Refusal("text must be non-empty")
    if len(text) > limit:
        raise Refusal(too_long)
    links = [entity["url"] for entity in entities[:100] if "url" in entity]
    if len(text) + sum(len(f'<a href="{url}"></a>'.encode()) for url in links) > 9500:
        raise Refusal("ENTITIES_TOO_LONG")
    return Formatted(text, entities[:100], len(entities[100:]))


def find_entities(text):
    """The commands, mentions and addresses that Telegram marks in what a person types."""
    if tdjson:
        return _from_td(_execute("getTextEntities", text=text)["entities"])
    return [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found[0])}
        for found in PLAIN_FINDER.finditer(text)
    ]


def parse_keyboard(markup):
    """The rows of an inline keyboard."""
    rows = [row for row in (markup or {}).get("inline_keyboard", ()) if row]
    if any(len(row) > 8 for row in rows) or sum(map(len, rows)) > 100:
        # Telegram may cut such a keyboard short instead; either way buttons are lost.
        raise Refusal("reply markup is too long")
    for button in (button for row in rows for button in row):
        if not button.get("text"):
            raise Refusal("can't parse inline keyboard button: Can't find field \"text\"")
        if not any(value for key, value in button.items() if key not in ("text", "style")):
            raise Refusal("text buttons are unallowed in the inline keyboard")
        if len(button.get("callback_data", "").encode()) > 64:
            raise Refusal("BUTTON_DATA_INVALID")
        if "url" in button and not PLAIN_URL.match(button["url"]):
            raise Refusal(f"inline keyboard button URL '{button['url']}' is invalid: Wrong HTTP URL")
    return rows


def _execute(function, **arguments):
    result = json.loads(tdjson.td_execute(json.dumps({"@type": function, **arguments}).encode()))
    if result["@type"] == "error":
        raise Refusal(result["message"][0].lower() + result["message"][1:])
    return result


def _parse_markup(text, mode):
    if not tdjson or mode.lower() not in PARSE_MODES:
        raise Refusal("unsupported parse_mode")
    result = _execute("parseTextEntities", text=text, parse_mode=PARSE_MODES[mode.lower()])
    return result["text"], _from_td(result["entities"])


def _check_entities(text, entities):
    for entity in entities:
        if entity.get("type") not in TD_TYPES:
            raise Refusal("can't parse MessageEntity: Unsupported type specified")
        for name in ("offset", "length", *(["url"] if entity["type"] == "text_link" else [])):
            if entity.get(name) is None:
                raise Refusal(f"can't parse MessageEntity: Can't find field \"{name}\"")
    if tdjson and (entities or CLEANED.search(text)):
        formatted = {"text": text.translate(MASK), "entities": [_to_td(entity) for entity in entities]}
        result = _execute("parseMarkdown", text=formatted)
        return result["text"].translate(UNMASK), _from_td(result["entities"])
    for entity in entities:
        _check_without_tdlib(text, entity)
    return CLEANED.sub(" ", text), [entity for entity in entities if entity["length"]]


def _check_without_tdlib(text, entity):
    offset, end = entity["offset"], entity["offset"] + entity["length"]
    if not 0 <= offset <= end <= units(text):
        raise Refusal(f"entity beginning at UTF-16 offset {offset} ends after the end of the text")
    try:
        covered(text, entity)
    except UnicodeDecodeError:
        raise Refusal("entity begins in a middle of a UTF-16 symbol") from None
    if "url" in entity and not PLAIN_URL.match(entity["url"]):
        raise Refusal(f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")


def _trim(text, entities):
    """Telegram drops blank space at the end, and at the start as far as the first entity."""
    text = text.rstrip(" \n")
    end = units(text)
    lead = min([len(text) - len(text.lstrip(" \n")), *(entity["offset"] for entity in entities)])
    return text[lead:], [
        entity | {"offset": entity["offset"] - lead, "length": min(entity["length"], end - entity["offset"])}
        for entity in entities
        if entity["offset"] < end
    ]


def _to_td(entity):
    name = "PreCode" if entity["type"] == "pre" and entity.get("language") else TD_TYPES[entity["type"]]
    details = {key: entity[key] for key in ("url", "language") if entity.get(key)}
    if "user" in entity:
        details["user_id"] = entity["user"]["id"]
    kind = {"@type": f"textEntityType{name}", **details}
    return {"offset": entity["offset"], "length": entity["length"], "type": kind}


def _from_td(entities):
    result = []
    for entity in entities:
        kind = entity["type"]
        if name := API_TYPES.get(kind["@type"]):
            details = {key: kind[key] for key in ("url", "language") if key in kind}
            if "user_id" in kind:
                details["user"] = {"id": kind["user_id"], "is_bot": False, "first_name": ""}
            result.append({"type": name, "offset": entity["offset"], "length": entity["length"], **details})
    return result

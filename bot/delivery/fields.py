"""A post as the Bot API's JSON. The library's objects for it would cost more than the call itself."""

from typing import Any

from bot.markdown.text import Text
from bot.view.post import Keyboard


def words(text: Text) -> dict[str, Any]:
    entities = [
        {"type": span.type, "offset": span.offset, "length": span.length}
        | {name: value for name, value in (("url", span.url), ("language", span.language)) if value}
        for span in text.spans
    ]
    return {"text": text.text, "entities": entities, "link_preview_options": {"is_disabled": True}}


def keyboard(buttons: Keyboard) -> dict[str, Any]:
    rows = [[{"text": button.label, "callback_data": button.data} for button in row] for row in buttons]
    return {"reply_markup": {"inline_keyboard": rows}} if rows else {}

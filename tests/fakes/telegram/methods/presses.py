"""The answer to a button."""

import time

from ..refusal import STALE_QUERY, Refusal


def answerCallbackQuery(telegram, params):
    press = telegram.presses.get(str(params.get("callback_query_id")))
    if not press or press.answered or time.monotonic() - press.time > 150:
        raise Refusal(STALE_QUERY)
    if len(params.get("text", "")) > 200:
        raise Refusal("MESSAGE_TOO_LONG")
    press.answered, press.text, press.show_alert = (
        True,
        params.get("text", ""),
        params.get("show_alert", False),
    )
    press.chat.changed()
    return True

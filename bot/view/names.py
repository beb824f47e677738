"""People's and groups' names inside the bot's own texts."""

import re

from bot.markdown.text import Text


def with_names(text: str, *names: str) -> Text:
    """Styles each name in the text as code, so that Telegram makes no link, mention or command of it."""
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    if not longest_first:
        return Text(text)
    any_name = "|".join(map(re.escape, longest_first))
    pieces = re.split(f"({any_name})", text)
    return Text.join(
        "", (Text.styled(piece, "code") if piece in longest_first else piece for piece in pieces)
    )

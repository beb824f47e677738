"""People's and groups' names inside the bot's own texts."""

import re

from bot.markdown.text import Text


def with_names(text: str, *names: str) -> Text:
    """As code, so that Telegram makes no link, mention or command of a name."""
    if not (longest_first := sorted(filter(None, names), key=len, reverse=True)):
        return Text(text)
    pieces = re.split(f"({'|'.join(map(re.escape, longest_first))})", text)
    return Text.join("", (Text.styled(piece, "code") if n % 2 else piece for n, piece in enumerate(pieces)))

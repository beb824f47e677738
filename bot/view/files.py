"""What the bot and the terminal both say of a file."""

from bot.language import t
from bot.view.post import clip


def assumed_encoding(name: str, encoding: str) -> str:
    return "🔤 " + t(
        "I guessed that {name} is in the encoding {encoding}. If characters look wrong, send it as UTF-8.",
        name=clip(name, 40),
        encoding=encoding,
    )

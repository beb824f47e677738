"""The bot's own texts, in the language of whoever is being served."""

from contextvars import ContextVar

LANGUAGES = {"en": "English"}

language: ContextVar[str] = ContextVar("language", default="en")


def t(text: str, /, **values: object) -> str:
    """`text` is the English wording, with {placeholders} for the values."""
    return text.format(**values)

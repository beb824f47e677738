"""Reading what is typed after a command."""

from collections.abc import Collection, Sequence

from bot.intake.incoming import Declined
from bot.language import t


def first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = *text.split(maxsplit=1), "", ""
    return first.lower(), rest


def matches(names: Collection[str], text: str) -> list[str]:
    """By the whole name, or else by its last part."""
    whole = [name for name in names if name.lower() == text.lower()]
    return whole or sorted(n for n in names if n.lower().endswith((f":{text.lower()}", f"/{text.lower()}")))


def one_of(names: Sequence[str], text: str) -> str:
    if len(found := [text] if text in names else matches(names, text)) != 1:
        raise Declined(t("Choose one of: {names}", names=", ".join(found or names) or "default"))
    return found[0]

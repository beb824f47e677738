"""Reading what is typed after a command."""

from collections.abc import Collection, Sequence

from bot.intake.incoming import Declined
from bot.language import t


def first_word(text: str) -> tuple[str, str]:
    """Return the first word in lower case, and the rest as it is."""
    parts = text.split(maxsplit=1)
    first = parts[0].lower() if parts else ""
    rest = parts[1] if len(parts) > 1 else ""
    return first, rest


def matches(names: Collection[str], text: str) -> list[str]:
    """Return the names that are this text, or else those whose last part is. Case is ignored."""
    wanted = text.lower()
    whole = [name for name in names if name.lower() == wanted]
    return whole or sorted(name for name in names if name.lower().endswith((f":{wanted}", f"/{wanted}")))


def one_of(names: Sequence[str], text: str) -> str:
    """Return the one name that the text means. Raises Declined if it means none or several."""
    found = [text] if text in names else matches(names, text)
    if len(found) != 1:
        raise Declined(t("Choose one of: {names}", names=", ".join(found or names) or "default"))
    return found[0]

"""Texts that more than one part of the bot sends."""

from datetime import datetime, timedelta

from bot.language import t
from bot.markdown.text import Text, as_units, excerpt, split
from bot.view.post import clip

LATE = timedelta(minutes=1)


def scheduled(text: str, due: datetime, now: datetime) -> str:
    late = " " + t("(late: it was due {time})", time=moment(due)) if now - due > LATE else ""
    return f"⏰ {text}{late}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def in_one_message(text: Text) -> Text:
    """Cuts a text that is too long for one message, and adds a note that says so."""
    pages = split(text)
    if len(pages) == 1:
        return pages[0]
    note = Text("✂️ " + t("The rest does not fit in one message."))
    # The text is split with the note in front of it, so that the first page leaves space for the note.
    padding = note + "\n\n"
    first = split(padding + text)[0]
    start = excerpt(as_units(first.text)[padding.units :], padding.units, list(first.spans))
    return start + "\n\n" + note


def too_old_to_edit() -> str:
    return t("I follow edits of your latest question only. Send this as a new message.")


def no_longer_allowed() -> str:
    return t("You may no longer do that, so I did not.")


def sent_in_private() -> str:
    return t(
        "Some tools' results are not for the whole group, so I am sending you those in private. "
        "If nothing comes, start a chat with me and ask here again."
    )


def near_cap() -> str:
    return t("The bot has used 80% of a daily cap. /stats shows its use, and /quota raises the cap.")


def only_own() -> str:
    return t("Only the person who asked, or an admin, can do that.")


def stale_button() -> str:
    return t("That button no longer works.")


def assumed_encoding(name: str, encoding: str) -> str:
    return "🔤 " + t(
        "I guessed that {name} is in the encoding {encoding}. If characters look wrong, send it as UTF-8.",
        name=clip(name, 40),
        encoding=encoding,
    )

"""Texts that more than one part of the bot sends."""

from datetime import datetime, timedelta

from agent.transcript import Halt
from bot.language import t
from bot.view.card import explanation

LATE = timedelta(minutes=1)


def reminder(text: str, due: datetime, now: datetime) -> str:
    late = " " + t("(late: it was due {time})", time=moment(due)) if now - due > LATE else ""
    return f"⏰ {text}{late}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def set_aside() -> str:
    return "⚠️ " + explanation(Halt("failed"))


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

"""A strict Bot API server on loopback, and the people who write to the bot through it.

    async with FakeTelegram() as telegram:      # give the bot telegram.url and telegram.token
        ann = telegram.person("Ann")
        question = ann.say("What is 6 * 7?")
        card = await telegram.until(lambda: question.reply)
        assert card.buttons == ["Stop"]
        answer = await ann.press(card, "Stop")  # the callback answer: .text, .show_alert
        print([version.text for version in card.versions])

        team = telegram.group("Team", admins=[ann], forum=True)
        ann.say(f"/ask@{telegram.username} why?", chat=team, topic=team.create_topic("Ideas"))
        telegram.fail("sendMessage", times=2, code=502)
        await team.until(lambda: team.sent)
        assert not telegram.refusals

`server` has the options, the log and the faults, `people` what a person can do, `chats` what a test can
read, and `methods` what the bot can call. `parse` checks a message's text without a server.
"""

from .chats import Chat, File, Flood, Message, Version
from .formatting import HAS_TDLIB, Formatted, parse
from .people import Person, Press
from .refusal import Refusal
from .rich import Rich, parse_rich
from .server import Call, FakeTelegram, Fault

__all__ = [
    "HAS_TDLIB",
    "Call",
    "Chat",
    "FakeTelegram",
    "Fault",
    "File",
    "Flood",
    "Formatted",
    "Message",
    "Person",
    "Press",
    "Refusal",
    "Rich",
    "Version",
    "parse",
    "parse_rich",
]

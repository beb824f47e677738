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

What the bot did is in `chat.sent`, `.shown`, `.last` and `.seen_by(ann)`. A message has `.text`, `.buttons`,
`.styled(type)`, `.kind`, `.file.name`, `.file.data`, `.rich`, `.receiver`, `.topic` and `.thread`.

Files       chat.forbidden = {"documents", "photos", "voice notes"}; chat.muted = True
            telegram.fail("getFile", 2, code=400, description=FILE_UNAVAILABLE); telegram.stall("getFile")
            telegram.self_host() serves no files, and telegram.self_host(folder) runs with --local
Rich        ann.say(blocks=[…]); ann.send_checklist("Shop", ["Milk"], done=[1]); ann.tick(checklist, 1)
            A rich message's `.text` is its words, and `.styled("cell")` takes any node's type.
Edits       ann.edit(message, "new text or caption")
Replies     ann.say("why?", reply_to=message, quote="part"); with another chat or topic it is external
Ephemeral   A command is ephemeral if the menu says so. message.age(16) and press.age(16) let time pass.
Guests      telegram.guest_mode = True; then mention the bot in ann.chat_with(bob) or group(bot="left")
Topics      telegram.private_topics = True; ann.chat.create_topic(); chat.topic_names; chat.lost_topics
Channels    news = telegram.channel(comments=team); post = news.post("Text"); ann.say("?", reply_to=post)
            post.comments; ann.say("Hi", news.direct_messages()); ann.say("Hi", team, as_channel=news)
Upgrades    supergroup = group.migrate(join="before"), or "after"
Lost sends  telegram.fail("sendMessage", code=None, after=True) shows it and hangs up; chat.deletes_at_once
The server  telegram.version = (10, 0); .other_usernames; .shared_ids; .strict_webhook and .webhook_proxy
            telegram.flood = Flood(ban_after_edits=60)

`server` has the options and the log, `faults` has `fail` and `stall`, `people` what a person can do, and
`methods` what the bot can call. `parse` and `parse_rich` check a message without a server.
"""

from .chats import Chat
from .faults import Fault
from .files import File
from .flood import Flood
from .formatting import HAS_TDLIB, Formatted, parse
from .messages import Message, Version
from .people import Person, Press
from .refusal import FILE_UNAVAILABLE, Refusal
from .rich import Rich, parse_rich
from .server import Call, FakeTelegram

__all__ = [
    "FILE_UNAVAILABLE",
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

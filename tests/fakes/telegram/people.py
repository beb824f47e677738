"""What a person can do in Telegram. Each action takes effect at once; only a button's answer is awaited."""

import time
from dataclasses import dataclass

from .chats import Chat, Dialogue
from .files import MEDIA, describe
from .formatting import units
from .hearing import command_of
from .messages import Message, Version

ANONYMOUS_ADMIN = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
CHANNEL_BOT = {"id": 136817688, "is_bot": True, "first_name": "Channel", "username": "Channel_Bot"}


@dataclass
class Press:
    """A press of a button. Await it for the bot's answer."""

    message: Message
    person: "Person"
    time: float
    answered: bool = False
    text: str = ""
    show_alert: bool = False

    chat = property(lambda self: self.message.chat)

    def age(self, seconds):
        """Move the press into the past."""
        self.time -= seconds

    def __await__(self):
        return self.chat.until(lambda: self.answered and self).__await__()


class Person:
    """A user or another bot. `chat` is their private chat with the bot, and the default for every action."""

    def __init__(self, telegram, id, name, *, username=None, language_code=None, is_bot=False):
        self.telegram, self.id, self.name = telegram, id, name
        self.username, self.language_code, self.is_bot = username, language_code, is_bot
        self.chat = Chat(telegram, id, "private", name, person=self)
        self.chat.set_status(self, "member")
        telegram.people[id] = self

    def say(
        self,
        text="",
        chat=None,
        *,
        reply_to=None,
        quote=None,
        topic=None,
        anonymous=False,
        as_channel=None,
        ephemeral=None,
        forward_from=None,
        entities=(),
        blocks=None,
        file=None,
        **fields,
    ):
        """Write a message and return it; its `reached_bot` says whether privacy mode let it through.

        `quote` is the selected part of `reply_to`, `forward_from` a person or a hidden sender's name, and
        `entities` formatting beyond what Telegram finds. Other keywords, such as `media_group_id`, become
        fields of the message. `blocks`, shaped as a bot would send them, make it a rich message. A reply in
        another chat or topic is an external one. `ephemeral` follows the menu, unless it is given.
        """
        chat = chat or (reply_to.chat if reply_to else self.chat)
        assert not chat.migrated_to, "the group was upgraded: write in the new one"
        assert topic is None or topic in chat.open_topics, "no such topic"
        if chat.status(self) == "left":
            chat.set_status(self, "member")
        if chat.person:
            chat.statuses.setdefault(self.telegram.bot_id, "member")
        if quote:
            fields["quote"] = self._quote(reply_to, quote)
        if as_channel:
            fields |= {"from": CHANNEL_BOT, "sender_chat": as_channel.json()}
        if anonymous:
            fields |= {"from": ANONYMOUS_ADMIN, "sender_chat": chat.json()}
        if isinstance(forward_from, str):
            fields["forward_origin"] = {"type": "hidden_user", "sender_user_name": forward_from, "date": 1}
        elif forward_from:
            fields["forward_origin"] = {"type": "user", "sender_user": forward_from.json(), "date": 1}
        if chat.direct:
            fields["direct_messages_topic"] = {"topic_id": self.id, "user": self.json()}
        version = Version.typed(self.telegram, text, entities, blocks)
        if ephemeral is None:
            ephemeral = bool(reply_to and reply_to.receiver) or self._is_hidden_command(version, chat)
        receiver = self.telegram.bot if ephemeral else None
        message = Message(
            chat, self, version, reply_to=reply_to, topic=topic, file=file, fields=fields, receiver=receiver
        )
        chat.publish(message)
        return message

    def _quote(self, message, part):
        position = units(message.text[: message.text.index(part)])
        if message.rich and self.telegram.version >= (10, 4):
            return {"text": "", "rich_texts": [part], "position": position, "is_manual": True}
        return {"text": part, "position": position, "is_manual": True}

    def _is_hidden_command(self, version, chat):
        name, addressee = command_of(version)
        if not name or chat.type == "private" or chat.status(self.telegram.bot) in ("left", "kicked"):
            return False
        hidden = any(entry["command"] == name and entry.get("is_ephemeral") for entry in self._commands(chat))
        return hidden and addressee in ("", *map(str.lower, self.telegram.usernames))

    def send(self, kind, data=b"", chat=None, *, caption="", name=None, size=None, details=None, **options):
        """Send a photo, voice, audio, video, video_note, document or sticker, with the options of `say`.

        `size` claims a size other than the data's; `details` adds fields such as `mime_type` or `duration`.
        """
        file = self.telegram.store_file(data, name or MEDIA[kind][0], size)
        media = describe(self.telegram, kind, file, **({"file_name": name} if name else {}) | (details or {}))
        return self.say(caption, chat, file=file, **{kind: media}, **options)

    def send_location(self, latitude, longitude, chat=None, **options):
        return self.say("", chat, location={"latitude": latitude, "longitude": longitude}, **options)

    def send_checklist(self, title, tasks, chat=None, *, done=(), **options):
        """`tasks` are texts, whose ids count from 1; `done` has the ids that are ticked."""
        ticked = {"completed_by_user": self.json(), "completion_date": int(time.time())}
        tasks = [
            {"id": id, "text": text} | (ticked if id in done else {}) for id, text in enumerate(tasks, 1)
        ]
        return self.say("", chat, checklist={"title": title, "tasks": tasks}, **options)

    def tick(self, checklist, task):
        """Mark a task as done, which makes a service message."""
        done = {"checklist_message": checklist.json(nested=True), "marked_as_done_task_ids": [task]}
        message = Message(checklist.chat, self, topic=checklist.topic, fields={"checklist_tasks_done": done})
        checklist.chat.publish(message, service=True)

    def chat_with(self, other):
        """This person's own chat with another, where the bot can only be a guest."""
        return self.telegram.chats.get(frozenset((self, other))) or Dialogue(self, other)

    def edit(self, message, text="", *, entities=(), blocks=None):
        """Change a text or a caption. Telegram also reports edits that leave the text as it was."""
        assert message.sender is self, "people edit only their own messages"
        message.versions.append(Version.typed(self.telegram, text, entities, blocks))
        message.chat.publish(message, "edited_message")

    def delete(self, message):
        message.delete()

    def press(self, message, label=None, *, data=None):
        """Press the button with this label, or else the only one that contains it; or send any `data`."""
        assert message.receiver in (None, self), f"{self} does not see {message}"
        if data is None:
            buttons = message.versions[-1].pressable
            found = [b for b in buttons if b["text"] == label] or [b for b in buttons if label in b["text"]]
            assert len(found) == 1, f"{len(found)} buttons match {label!r} on {message}"
            data = found[0]["callback_data"]
        id = str(next(self.telegram.ids))
        press = self.telegram.presses[id] = Press(message, self, time.monotonic())
        query = {"id": id, "from": self.json(), "chat_instance": str(hash(message.chat.id)), "data": data}
        if message.inline_id:
            query["inline_message_id"] = message.inline_id
        elif message.deleted:
            query["message"] = {"message_id": message.id, "chat": message.chat.json(), "date": 0}
        else:
            query["message"] = message.json()
        self.telegram.push({"callback_query": query})
        return press

    def add_bot(self, chat, admin=False):
        """Add the bot to a group, or change whether it is an admin there."""
        bot = self.telegram.bot
        joins = chat.status(bot) in ("left", "kicked")
        self.set_bot_status(chat, "administrator" if admin else "member")
        if joins:
            chat.publish(Message(chat, self, fields={"new_chat_members": [bot.json()]}), service=True)

    def kick_bot(self, chat):
        farewell = Message(chat, self, fields={"left_chat_member": self.telegram.bot.json()})
        self.set_bot_status(chat, "kicked")
        self.telegram.push({"message": farewell.json()})

    def block_bot(self):
        self.set_bot_status(self.chat, "kicked")

    def unblock_bot(self):
        self.set_bot_status(self.chat, "member")

    def set_bot_status(self, chat, status):
        assert not chat.migrated_to, "the group was upgraded: only the new one reports changes"
        bot = self.telegram.bot
        change = {"chat": chat.json(), "from": self.json(), "date": int(time.time())}
        change["old_chat_member"] = chat.member_json(bot)
        chat.set_status(bot, status)
        self.telegram.push({"my_chat_member": change | {"new_chat_member": chat.member_json(bot)}})
        chat.changed()

    def menu(self, chat=None):
        """The command names that this person's menu shows."""
        return [command["command"] for command in self._commands(chat or self.chat)]

    def _commands(self, chat):
        """By Telegram's order of scopes and languages."""
        admin = chat.status(self) in ("creator", "administrator")
        scopes = [("chat", chat.id), ("all_private_chats",), ("default",)]
        if not chat.person:
            scopes = [
                ("chat_member", chat.id, self.id),
                admin and ("chat_administrators", chat.id),
                ("chat", chat.id),
                admin and ("all_chat_administrators",),
                ("all_group_chats",),
                ("default",),
            ]
        languages = ((self.language_code or "")[:2], "")
        lists = (self.telegram.commands.get((scope, language)) for scope in scopes for language in languages)
        return next(filter(None, lists), [])

    def json(self):
        optional = {"username": self.username, "language_code": self.language_code}
        body = {"id": self.id, "is_bot": self.is_bot, "first_name": self.name}
        return body | {key: value for key, value in optional.items() if value}

    def __repr__(self):
        return f"<{self.name} {self.id}>"

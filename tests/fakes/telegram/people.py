"""What a person can do in Telegram. Each action takes effect at once; only a button's answer is awaited."""

import time
from dataclasses import dataclass

from .chats import Chat, Message, Version
from .formatting import find_entities, units

ANONYMOUS_ADMIN = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
# kind: (file name, the fields that Telegram always sends)
MEDIA = {
    "photo": ("photo.jpg", {"width": 1280, "height": 960}),
    "voice": ("voice.oga", {"duration": 3, "mime_type": "audio/ogg"}),
    "audio": ("audio.mp3", {"duration": 3, "mime_type": "audio/mpeg"}),
    "video": ("video.mp4", {"duration": 3, "width": 640, "height": 480, "mime_type": "video/mp4"}),
    "video_note": ("note.mp4", {"duration": 3, "length": 240}),
    "document": ("file.txt", {}),
    "sticker": (
        "sticker.webp",
        {
            "type": "regular",
            "width": 512,
            "height": 512,
            "is_animated": False,
            "is_video": False,
            "emoji": "👍",
        },
    ),
}


@dataclass
class Press:
    """A press of a button. Await it for the bot's answer."""

    chat: Chat
    time: float
    answered: bool = False
    text: str = ""
    show_alert: bool = False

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
        forward_from=None,
        entities=(),
        file=None,
        **fields,
    ):
        """Write a message and return it; its `reached_bot` says whether privacy mode let it through.

        `quote` is the selected part of `reply_to`, `forward_from` a person or a hidden sender's name, and
        `entities` formatting beyond what Telegram finds. Other keywords, such as `media_group_id`, become
        fields of the message.
        """
        chat = chat or (reply_to.chat if reply_to else self.chat)
        assert not chat.migrated_to, "the group was upgraded: write in the new one"
        assert topic is None or topic in chat.open_topics, "no such topic"
        if chat.status(self) == "left":
            chat.set_status(self, "member")
        if chat.person:
            chat.statuses.setdefault(self.telegram.bot_id, "member")
        if quote:
            position = units(reply_to.text[: reply_to.text.index(quote)])
            fields["quote"] = {"text": quote, "position": position, "is_manual": True}
        if anonymous:
            fields |= {"from": ANONYMOUS_ADMIN, "sender_chat": chat.json()}
        if isinstance(forward_from, str):
            fields["forward_origin"] = {"type": "hidden_user", "sender_user_name": forward_from, "date": 1}
        elif forward_from:
            fields["forward_origin"] = {"type": "user", "sender_user": forward_from.json(), "date": 1}
        version = Version(
            text, sorted([*find_entities(text), *entities], key=lambda entity: entity["offset"])
        )
        message = Message(chat, self, version, reply_to=reply_to, topic=topic, file=file, fields=fields)
        chat.publish(message)
        return message

    def send(self, kind, data=b"", chat=None, *, caption="", name=None, size=None, details=None, **options):
        """Send a photo, voice, audio, video, video_note, document or sticker, with the options of `say`.

        `size` claims a size other than the data's; `details` adds fields such as `mime_type` or `duration`.
        """
        default_name, required = MEDIA[kind]
        file = self.telegram.store_file(data, name or default_name, size)
        media = file.json() | required | ({"file_name": file.name} if name or kind == "document" else {})
        media |= details or {}
        if kind == "photo":
            thumbnail = self.telegram.store_file(b"thumbnail", default_name)
            media = [thumbnail.json() | {"width": 90, "height": 68}, media]
        return self.say(caption, chat, file=file, **{kind: media}, **options)

    def send_location(self, latitude, longitude, chat=None, **options):
        return self.say("", chat, location={"latitude": latitude, "longitude": longitude}, **options)

    def edit(self, message, text):
        assert message.sender is self, "people edit only their own messages"
        message.versions.append(Version(text, find_entities(text)))
        message.chat.publish(message, "edited_message")

    def delete(self, message):
        message.delete()

    def press(self, message, label=None, *, data=None):
        """Press the button with this label, or else the only one that contains it; or send any `data`."""
        if data is None:
            buttons = [button for row in message.keyboard for button in row]
            found = [b for b in buttons if b["text"] == label] or [b for b in buttons if label in b["text"]]
            assert len(found) == 1, f"{len(found)} buttons match {label!r} on {message}"
            data = found[0]["callback_data"]
        id = str(next(self.telegram.ids))
        press = self.telegram.presses[id] = Press(message.chat, time.monotonic())
        gone = {"message_id": message.id, "chat": message.chat.json(), "date": 0}
        query = {"id": id, "from": self.json(), "chat_instance": str(message.chat.id), "data": data}
        self.telegram.push(
            {"callback_query": query | {"message": gone if message.deleted else message.json()}}
        )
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
        bot = self.telegram.bot
        change = {"chat": chat.json(), "from": self.json(), "date": int(time.time())}
        change["old_chat_member"] = chat.member_json(bot)
        chat.set_status(bot, status)
        self.telegram.push({"my_chat_member": change | {"new_chat_member": chat.member_json(bot)}})
        chat.changed()

    def menu(self, chat=None):
        """The command names that this person's menu shows, by Telegram's order of scopes and languages."""
        chat = chat or self.chat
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
        return [command["command"] for command in next(filter(None, lists), [])]

    def json(self):
        optional = {"username": self.username, "language_code": self.language_code}
        body = {"id": self.id, "is_bot": self.is_bot, "first_name": self.name}
        return body | {key: value for key, value in optional.items() if value}

    def __repr__(self):
        return f"<{self.name} {self.id}>"

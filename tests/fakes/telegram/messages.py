"""Messages and their versions, as a test reads them. Times are `time.monotonic()`."""

import time
from dataclasses import dataclass, field
from functools import partial

from .files import MEDIA, describe
from .formatting import covered, find_entities, parse, parse_keyboard
from .refusal import Refusal
from .rich import Rich, parse_rich
from .versions import FIELDS_SINCE

ATTACHMENTS = (*MEDIA, "location", "checklist")


@dataclass
class Version:
    """A message as it stood between two edits. For media, `text` is the caption.

    A rich message has its tree in `rich`, and that tree's words and nodes as `text` and `entities`.
    """

    text: str = ""
    entities: list = field(default_factory=list)
    dropped: int = 0
    keyboard: list = field(default_factory=list)
    time: float = field(default_factory=time.monotonic)
    rich: Rich | None = None

    @classmethod
    def requested(cls, telegram, params, **limits):
        """What a bot's `text` or `rich_message` becomes. `limits` are those of `parse`."""
        if params.get("rich_message") is None:
            version = cls(
                *parse(params.get("text"), params.get("entities"), params.get("parse_mode"), **limits)
            )
        else:
            version = cls._of_rich(telegram, params["rich_message"], telegram.version)
        version.keyboard = parse_keyboard(params.get("reply_markup"))
        return version

    @classmethod
    def typed(cls, telegram, text, entities, blocks):
        """What a person's text or blocks become."""
        if blocks:
            return cls._of_rich(telegram, {"blocks": blocks}, max(telegram.version, (10, 2)))
        return cls(text, sorted([*find_entities(text), *entities], key=lambda entity: entity["offset"]))

    @classmethod
    def _of_rich(cls, telegram, message, version):
        rich = parse_rich(message, version, partial(_stored_media, telegram))
        return cls(rich.text, rich.entities, rich.dropped, rich=rich)

    @property
    def pressable(self):
        """The buttons: those inside a rich message, then the keyboard's, row after row."""
        return [
            *(self.rich.buttons if self.rich else ()),
            *(button for row in self.keyboard for button in row),
        ]

    @property
    def buttons(self):
        """The labels."""
        return [button["text"] for button in self.pressable]

    def styled(self, type):
        """The stretches of text under entities of one type."""
        return [covered(self.text, entity) for entity in self.entities if entity["type"] == type]


def _stored_media(telegram, kind, file_id):
    if file_id not in telegram.files:
        raise Refusal("wrong file identifier/HTTP URL specified")
    return describe(telegram, "voice" if kind == "voice_note" else kind, telegram.files[file_id])


class Message:
    """A message. Its `text`, `entities`, `rich`, `buttons`, `keyboard` and `styled` are the newest ones."""

    def __init__(
        self, chat, sender, version=None, *, reply_to=None, topic=None, file=None, fields=None, receiver=None
    ):
        self.chat, self.sender, self.file = chat, sender, file
        elsewhere = reply_to and (reply_to.chat is not chat or topic not in (None, reply_to.topic))
        self.reply_to, self.external_reply = (None, reply_to) if elsewhere else (reply_to, None)
        self.versions = [version or Version()]
        self.topic = topic or (self.reply_to and self.reply_to.topic)
        self.thread = self.reply_to and (reply_to.thread or reply_to.id)
        self.fields = fields or {}
        self.date = int(time.time())
        self.deleted = False
        self.reached_bot = False
        self.replies = []  # the bot's, in order
        self.receiver = receiver  # of an ephemeral message: the only one who sees it
        self.replaces = None  # the message in whose place the receiver sees it
        self.inline_id = None  # of an answer as a guest
        if receiver:
            self.id, self.ephemeral_id = 0, next(chat.telegram.ids)
            chat.ephemeral[self.ephemeral_id] = self
        else:
            self.id, self.ephemeral_id = chat.next_message_id(), None
            chat.messages[self.id] = self
            if sender.is_bot:
                chat.last_bot = sender

    text = property(lambda self: self.versions[-1].text)
    entities = property(lambda self: self.versions[-1].entities)
    rich = property(lambda self: self.versions[-1].rich)
    keyboard = property(lambda self: self.versions[-1].keyboard)
    buttons = property(lambda self: self.versions[-1].buttons)

    def styled(self, type):
        return self.versions[-1].styled(type)

    @property
    def kind(self):
        """What is attached, such as "photo", "voice" or "document"; or None."""
        return next((kind for kind in ATTACHMENTS if kind in self.fields), None)

    @property
    def reply(self):
        """The bot's newest reply to this message, or None."""
        return self.replies[-1] if self.replies else None

    @property
    def comments(self):
        """Everyone's messages that show under this one, if it is a channel's post."""
        everything = self.chat.messages.values()
        return [message for message in everything if message.thread == self.id and not message.deleted]

    @property
    def target(self):
        """What the Bot API says this replies to: in a forum's topic, its first message if nothing else."""
        implicit = self.chat.forum and self.topic not in (None, self.id)
        return self.reply_to or (self.chat.messages[self.topic] if implicit else None)

    @property
    def seconds_old(self):
        return time.monotonic() - self.versions[0].time

    def age(self, seconds):
        """Move the message into the past."""
        self.date -= int(seconds)
        for version in self.versions:
            version.time -= seconds

    def show(self, target):
        """Enter a message of the bot where tests look for it."""
        self.chat.sent.append(self)
        if target:
            target.replies.append(self)
        self.chat.changed()

    def delete(self):
        """Someone deletes the message. Telegram does not tell the bot."""
        self.deleted = True
        self.chat.changed()

    def json(self, nested=False, viewer=None):
        viewer = viewer or self.sender
        body = {
            "message_id": self.id,
            "from": self.sender.json(),
            "chat": self.chat.json(viewer),
            "date": self.date,
            **self._content(),
        }
        if len(self.versions) > 1:
            body["edit_date"] = self.date + int(self.versions[-1].time - self.versions[0].time)
        if self.topic:
            body |= {"message_thread_id": self.topic, "is_topic_message": True}
        elif self.thread and self.chat.type == "supergroup" and not (self.chat.forum or self.chat.direct):
            body["message_thread_id"] = self.thread
        if self.receiver:
            body |= {"ephemeral_message_id": self.ephemeral_id, "receiver_user": self.receiver.json()}
        if (target := self.target) and not target.deleted and not nested:
            body["reply_to_message"] = target.json(nested=True, viewer=viewer)
        if self.external_reply:
            body |= self.external_reply._from_afar()
        return body | self.fields

    def _content(self):
        version, body = self.versions[-1], {}
        if version.keyboard:
            body["reply_markup"] = {"inline_keyboard": version.keyboard}
        if version.rich:
            readable = self.chat.telegram.version >= FIELDS_SINCE["rich_message"]
            return body | ({"rich_message": version.rich.message} if readable else {})
        if version.text:
            body["caption" if self.file else "text"] = version.text
        if version.entities:
            body["caption_entities" if self.file else "entities"] = version.entities
        return body

    def _from_afar(self):
        """What a reply in another chat or topic tells of this message. Its text comes only as a quote."""
        origin = {"type": "user", "sender_user": self.sender.json(), "date": self.date}
        if "sender_chat" in self.fields:
            origin = {"type": "chat", "sender_chat": self.fields["sender_chat"], "date": self.date}
        info = {"origin": self.fields.get("forward_origin", origin)}
        if self.chat.type == "supergroup":
            info |= {"chat": self.chat.json(), "message_id": self.id}
        if self.kind:
            info[self.kind] = self.fields[self.kind]
        quote = {"quote": {"text": self.text[:1024], "position": 0}} if self.text else {}
        return {"external_reply": info} | quote

    def __repr__(self):
        notes = [
            f"reply to #{self.reply_to.id}" if self.reply_to else "",
            f"topic {self.topic}" if self.topic else "",
            f"only for {self.receiver.name}" if self.receiver else "",
            "rich" if self.rich else "",
            f"{len(self.versions)} versions" if len(self.versions) > 1 else "",
            "deleted" if self.deleted else "",
            *self.fields,
            *(f"[{label}]" for label in self.buttons),
        ]
        text = self.text if len(self.text) <= 600 else f"{self.text[:400]} … {self.text[-200:]}"
        return f"<#{self.id} {self.sender.name}: {text!r} {', '.join(filter(None, notes))}>"

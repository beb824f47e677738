"""Chats and their messages, as a test reads them. Times are `time.monotonic()`."""

import itertools
import math
import time
from collections import deque
from dataclasses import dataclass, field

from .changes import Changes
from .formatting import covered
from .refusal import Refusal

ADMIN_RIGHTS = (
    "can_manage_chat",
    "can_delete_messages",
    "can_manage_video_chats",
    "can_restrict_members",
    "can_promote_members",
    "can_change_info",
    "can_invite_users",
    "can_post_stories",
    "can_edit_stories",
    "can_delete_stories",
)


@dataclass(frozen=True)
class Flood:
    """How fast the bot may send and edit in one chat."""

    group_calls: int = 20
    group_seconds: float = 60
    private_per_second: float = 1
    private_burst: int = 5


@dataclass
class File:
    id: str
    data: bytes = field(repr=False)
    name: str
    size: int

    def json(self):
        return {"file_id": self.id, "file_unique_id": f"unique-{self.id}", "file_size": self.size}


@dataclass
class Version:
    """A message as it stood between two edits. For media, `text` is the caption."""

    text: str = ""
    entities: list = field(default_factory=list)
    dropped: int = 0
    keyboard: list = field(default_factory=list)
    time: float = field(default_factory=time.monotonic)

    @property
    def buttons(self):
        """The labels, row after row."""
        return [button["text"] for row in self.keyboard for button in row]

    def styled(self, type):
        """The stretches of text under entities of one type."""
        return [covered(self.text, entity) for entity in self.entities if entity["type"] == type]


class Message:
    """A message. Its `text`, `entities`, `buttons`, `keyboard` and `styled` are its newest version's."""

    def __init__(self, chat, sender, version=None, *, reply_to=None, topic=None, file=None, fields=None):
        self.chat, self.sender, self.reply_to, self.file = chat, sender, reply_to, file
        self.id = next(chat.message_ids)
        self.versions = [version or Version()]
        self.topic = topic or (reply_to.topic if reply_to else None)
        self.thread = reply_to and (reply_to.thread or reply_to.id)
        self.fields = fields or {}
        self.date = int(time.time())
        self.deleted = False
        self.reached_bot = False
        self.replies = []  # the bot's, in order
        chat.messages[self.id] = self
        if sender.is_bot:
            chat.last_bot = sender

    text = property(lambda self: self.versions[-1].text)
    entities = property(lambda self: self.versions[-1].entities)
    keyboard = property(lambda self: self.versions[-1].keyboard)
    buttons = property(lambda self: self.versions[-1].buttons)

    def styled(self, type):
        return self.versions[-1].styled(type)

    @property
    def reply(self):
        """The bot's newest reply to this message, or None."""
        return self.replies[-1] if self.replies else None

    @property
    def target(self):
        """What the Bot API says this replies to: in a topic, the topic's first message if nothing else."""
        implicit = self.chat.messages[self.topic] if self.topic not in (None, self.id) else None
        return self.reply_to or implicit

    def delete(self):
        """Someone deletes the message. Telegram does not tell the bot."""
        self.deleted = True
        self.chat.changed()

    def json(self, nested=False):
        body = {
            "message_id": self.id,
            "from": self.sender.json(),
            "chat": self.chat.json(),
            "date": self.date,
        }
        if self.text:
            body["caption" if self.file else "text"] = self.text
        if self.entities:
            body["caption_entities" if self.file else "entities"] = self.entities
        if self.keyboard:
            body["reply_markup"] = {"inline_keyboard": self.keyboard}
        if len(self.versions) > 1:
            body["edit_date"] = self.date + int(self.versions[-1].time - self.versions[0].time)
        if self.topic:
            body |= {"message_thread_id": self.topic, "is_topic_message": True}
        elif self.thread and self.chat.type == "supergroup" and not self.chat.forum:
            body["message_thread_id"] = self.thread
        if (target := self.target) and not target.deleted and not nested:
            body["reply_to_message"] = target.json(nested=True)
        return body | self.fields

    def __repr__(self):
        notes = [
            f"reply to #{self.reply_to.id}" if self.reply_to else "",
            f"topic {self.topic}" if self.topic else "",
            f"{len(self.versions)} versions" if len(self.versions) > 1 else "",
            "deleted" if self.deleted else "",
            *self.fields,
            *(f"[{label}]" for label in self.buttons),
        ]
        text = self.text if len(self.text) <= 600 else f"{self.text[:400]} … {self.text[-200:]}"
        return f"<#{self.id} {self.sender.name}: {text!r} {', '.join(filter(None, notes))}>"


class Chat:
    """A private chat, group or supergroup. `FakeTelegram.person` and `.group` make them."""

    def __init__(self, telegram, id, type, title, *, forum=False, person=None):
        self.telegram, self.id, self.type, self.title = telegram, id, type, title
        self.forum, self.person = forum, person
        self.messages = {}  # everyone's, by id
        self.sent = []  # the bot's, in order, deleted ones too
        self.statuses = {}  # user id: creator, administrator, member, left or kicked
        self.open_topics = {}  # topic id: whether it is open
        self.muted = False  # set it to take away the bot's right to write
        self.migrated_to = None
        self.last_bot = None
        self.message_ids = itertools.count(2)  # 1 is a forum's General topic
        self.changes = Changes()
        self.throttled_until = 0.0
        self._recent_calls = deque()
        self._rested_at = 0.0  # when a private chat's whole burst is available again
        telegram.chats[id] = self

    @property
    def shown(self):
        """The bot's messages that are still there."""
        return [message for message in self.sent if not message.deleted]

    @property
    def texts(self):
        return [message.text for message in self.shown]

    @property
    def last(self):
        """The bot's newest message, or None."""
        return self.sent[-1] if self.sent else None

    async def until(self, predicate, timeout=10):
        """Like `FakeTelegram.until`, but only this chat's changes wake it, so it suits a thousand chats."""
        try:
            return await self.changes.until(predicate, timeout)
        except TimeoutError:
            raise AssertionError(f"Not true within {timeout} s.\n{self.telegram.dump([self])}") from None

    def changed(self):
        self.changes.notify()
        self.telegram.changes.notify()

    def status(self, person):
        return self.statuses.get(person.id, "left")

    def set_status(self, person, status):
        """Promote, demote or remove someone without a word to the bot."""
        self.statuses[person.id] = status

    def create_topic(self, name, by=None):
        """Open a forum topic and return its id. `by=telegram.bot` makes its messages look like replies."""
        assert self.forum, "only a forum has topics"
        message = Message(
            self, by or self._owner(), fields={"forum_topic_created": {"name": name, "icon_color": 7322096}}
        )
        message.topic = message.id
        self.open_topics[message.id] = True
        self.publish(message, service=True)
        return message.id

    def close_topic(self, topic):
        self.open_topics[topic] = False
        self.publish(
            Message(self, self._owner(), topic=topic, fields={"forum_topic_closed": {}}), service=True
        )

    def delete_topic(self, topic):
        del self.open_topics[topic]
        for message in self.messages.values():
            message.deleted |= message.topic == topic
        self.changed()

    def migrate(self):
        """Upgrade a basic group, and return the supergroup that takes its place."""
        assert self.type == "group", "only a basic group can be upgraded"
        new = self.migrated_to = self.telegram.group(self.title)
        new.statuses = dict(self.statuses)
        self.publish(Message(self, self._owner(), fields={"migrate_to_chat_id": new.id}), service=True)
        new.publish(Message(new, self._owner(), fields={"migrate_from_chat_id": self.id}), service=True)
        return new

    def publish(self, message, kind="message", service=False):
        """Tell the bot of a message, if Telegram would."""
        present = self.status(self.telegram.bot) not in ("left", "kicked")
        if present and (service or self._bot_hears(message)):
            message.reached_bot = True
            self.telegram.push({kind: message.json()})
        self.changed()

    def _bot_hears(self, message):
        bot, target = self.telegram.bot, message.target
        unrestricted = self.person or not self.telegram.privacy or self.status(bot) == "administrator"
        if unrestricted and not message.sender.is_bot:
            return True
        if target and target.sender.is_bot:  # a message goes to one bot only, and a reply decides which
            return target.sender is bot
        first = message.entities[0] if message.entities else {}
        if first.get("type") == "bot_command" and first["offset"] == 0:
            addressee = covered(message.text, first).partition("@")[2]
            if addressee:
                return addressee.lower() == bot.username.lower()
            return self.last_bot is bot
        meant_for_bot = message.reply_to and message.reply_to.reached_bot and message.reply_to.text
        return bool(meant_for_bot) and not message.sender.is_bot

    def _owner(self):
        owners = (self.telegram.people[id] for id, status in self.statuses.items() if status == "creator")
        return next(owners, None) or self.telegram.person("Owner")

    def spend(self):
        """Count one send or edit against the flood limit, or refuse it."""
        now, flood = time.monotonic(), self.telegram.flood
        if not flood:
            return
        if self.person:
            rested_at = max(self._rested_at, now) + 1 / flood.private_per_second
            if (wait := rested_at - now - flood.private_burst / flood.private_per_second) > 1e-6:
                raise Refusal.flood(math.ceil(wait))
            self._rested_at = rested_at
            return
        while self._recent_calls and self._recent_calls[0] <= now - flood.group_seconds:
            self._recent_calls.popleft()
        if len(self._recent_calls) >= flood.group_calls:
            raise Refusal.flood(math.ceil(self._recent_calls[0] + flood.group_seconds - now))
        self._recent_calls.append(now)

    def json(self):
        if self.person:
            names = {key: value for key, value in self.person.json().items() if key.endswith("name")}
            return {"id": self.id, "type": "private", **names}
        return {"id": self.id, "type": self.type, "title": self.title} | (
            {"is_forum": True} if self.forum else {}
        )

    def member_json(self, person):
        status = self.status(person)
        details = {
            "creator": {"is_anonymous": False},
            "administrator": {
                "is_anonymous": False,
                "can_be_edited": False,
                **dict.fromkeys(ADMIN_RIGHTS, True),
            },
            "kicked": {"until_date": 0},
        }
        return {"user": person.json(), "status": status, **details.get(status, {})}

    def __repr__(self):
        return f"<{self.type} {self.title!r} {self.id}>"

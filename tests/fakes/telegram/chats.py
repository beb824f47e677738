"""Chats, as a test reads and changes them."""

import itertools

from .changes import Changes
from .flood import Budget
from .hearing import hears, summons
from .messages import Message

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


class Chat:
    """A private chat, group or supergroup. `FakeTelegram.person` and `.group` make them."""

    def __init__(self, telegram, id, type, title, *, forum=False, person=None, direct=False):
        self.telegram, self.id, self.type, self.title = telegram, id, type, title
        self.forum, self.person = forum, person
        self.direct = direct  # a channel's direct messages
        self.messages = {}  # everyone's, by id
        self.ephemeral = {}  # the messages that have no id, by their ephemeral one
        self.sent = []  # the bot's, in order, deleted and ephemeral ones too
        self.statuses = {}  # user id: creator, administrator, member, left or kicked
        self.open_topics = {}  # topic id: whether it is open
        self.topic_names = {}
        self.lost_topics = set()  # these live on, but their ids get "message thread not found"
        self.muted = False  # set it to take away the bot's right to write
        self.forbidden = set()  # or only some rights: "documents", "photos", "voice notes"
        self.deletes_at_once = False  # set it, and each send ends in the 500 "immediately deleted"
        self.migrated_to = None
        self.last_bot = None
        self.changes = Changes()
        self.budget = Budget(type == "private")
        self._message_ids = itertools.count(2)  # 1 is a forum's General topic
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

    def seen_by(self, person):
        """The bot's messages that this person sees, which leaves out the ephemeral ones of others."""
        mine = [message for message in self.shown if message.receiver in (None, person)]
        replaced = {message.replaces for message in mine}
        return [message for message in mine if message not in replaced]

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

    def next_message_id(self):
        shared = self.telegram.shared_ids and self.type != "supergroup"
        return next(self.telegram.message_ids if shared else self._message_ids)

    def create_topic(self, name=None, by=None):
        """Open a topic and return its id. `by=telegram.bot` makes a forum's messages look like replies.

        In a private chat it needs no name: Telegram then marks the one that it gives as implicit.
        """
        assert self.forum or (self.person and self.telegram.private_topics), "this chat has no topics"
        created = {"name": name or "New Chat", "icon_color": 7322096}
        if self.person:
            self.statuses.setdefault(self.telegram.bot_id, "member")
            created |= {} if name else {"is_name_implicit": True}
        message = Message(self, by or self._owner(), fields={"forum_topic_created": created})
        message.topic = message.id
        self.open_topics[message.id], self.topic_names[message.id] = True, created["name"]
        self.publish(message, service=True)
        return message.id

    def rename_topic(self, topic, name, by=None):
        self.topic_names[topic] = name
        fields = {"forum_topic_edited": {"name": name}}
        self.publish(Message(self, by or self._owner(), topic=topic, fields=fields), service=True)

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

    def migrate(self, join=None):
        """Upgrade a basic group, and return the supergroup that takes its place.

        Telegram may also report that the bot joined the supergroup: `join` is "before" or "after" the two
        messages about the upgrade.
        """
        assert self.type == "group", "only a basic group can be upgraded"
        assert join in (None, "before", "after")
        bot, owner = self.telegram.bot, self._owner()
        new = self.migrated_to = self.telegram.group(self.title)
        new.statuses = dict(self.statuses)

        def report_join():
            new.set_status(bot, "left")
            owner.set_bot_status(new, self.status(bot))

        if join == "before":
            report_join()
        self.publish(Message(self, owner, fields={"migrate_to_chat_id": new.id}), service=True)
        new.publish(Message(new, owner, fields={"migrate_from_chat_id": self.id}), service=True)
        if join == "after":
            report_join()
        return new

    def publish(self, message, kind="message", service=False):
        """Tell the bot of a message, if Telegram would."""
        telegram, update = self.telegram, None
        status = self.status(telegram.bot)
        if status not in ("left", "kicked") and (service or hears(message)):
            update = {kind: message.json()}
        elif status == "left" and kind == "message" and summons(message):
            telegram.guest_queries[query := str(next(telegram.ids))] = message
            update = {"guest_message": message.json() | {"guest_query_id": query}}
        if update and telegram.push(update):
            message.reached_bot = True
        self.changed()

    def _owner(self):
        owners = (self.telegram.people[id] for id, status in self.statuses.items() if status == "creator")
        return self.person or next(owners, None) or self.telegram.person("Owner")

    def json(self, viewer=None):
        if self.person:
            names = {key: value for key, value in self.person.json().items() if key.endswith("name")}
            return {"id": self.id, "type": "private", **names}
        body = {"id": self.id, "type": self.type, "title": self.title}
        if self.forum:
            body["is_forum"] = True
        if self.direct:
            body["is_direct_messages"] = True
        return body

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


class Dialogue(Chat):
    """Two people's own chat, where the bot can only be a guest. To each, it has the other's id."""

    def __init__(self, *people):
        title = " and ".join(person.name for person in people)
        super().__init__(people[0].telegram, frozenset(people), "private", title)

    def json(self, viewer=None):
        [other] = self.id - {viewer}
        return other.chat.json()

"""A channel, as the bot meets it: through its comments and its direct messages."""

import itertools
import time

from .chats import Chat
from .people import Person

SERVICE_USER = 777000


class Channel:
    def __init__(self, telegram, title, comments):
        self.telegram, self.title, self.comments = telegram, title, comments
        self.id = -next(telegram.ids) - 10**12
        self._post_ids = itertools.count(1)

    def post(self, text="", kind=None, data=b"", **options):
        """Publish a text, or a file as in `Person.send`. Returns the copy in the group, to comment on."""
        assert self.comments, "the channel has no group for comments"
        people = self.telegram.people
        forwarder = people.get(SERVICE_USER) or Person(self.telegram, SERVICE_USER, "Telegram")
        origin = {"type": "channel", "chat": self.json(), "message_id": next(self._post_ids)}
        options |= {
            "sender_chat": self.json(),
            "is_automatic_forward": True,
            "forward_origin": origin | {"date": int(time.time())},
        }
        if kind:
            return forwarder.send(kind, data, self.comments, caption=text, **options)
        return forwarder.say(text, self.comments, **options)

    def direct_messages(self):
        """A new chat in which people write to the channel, each in a topic that only they see."""
        chat = Chat(
            self.telegram, -next(self.telegram.ids) - 2 * 10**12, "supergroup", self.title, direct=True
        )
        chat.set_status(self.telegram.bot, "administrator")
        return chat

    def json(self):
        return {"id": self.id, "type": "channel", "title": self.title}

"""A job of the outbox. It is stored, so a new field needs a default."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from bot.chat import Place
from bot.view.post import Post


@dataclass(frozen=True, slots=True)
class Letter:
    place: Place
    post: Post
    notice_for: str = ""  # the waiting run whose card this becomes
    mend: bool = False  # a late edit may have spoiled the message that the post replaces

    def dump(self) -> str:
        return LETTER.dump_json(self).decode()


LETTER = TypeAdapter(Letter)

"""What a tool may know of the run that calls it: one chat, and one asker."""

from dataclasses import dataclass

from bot.access import Visitor
from bot.store.attachments import Documents
from bot.store.queue import Lease


@dataclass(frozen=True)
class Scope:
    visitor: Visitor
    lease: Lease
    run: str = ""
    earlier: tuple[str, ...] = ()  # the runs that /retry has replaced with this one

    @property
    def documents(self) -> Documents:
        return Documents(self.lease.database, self.visitor.place)

"""What the pages of /settings are made of."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from bot.features.settings import scopes
from bot.policy.access import Caller, Role
from bot.policy.options import Options
from bot.view.post import Button, Keyboard

T = TypeVar("T")

PAGE_ITEMS = 16

Menu = tuple[str, Keyboard]


def digest(name: str) -> str:
    """A button holds 64 bytes, and a position in a list would mean something else after a restart."""
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def paged(
    items: Sequence[T], number: int, data: Callable[[int], str]
) -> tuple[Sequence[T], str, list[Button]]:
    """One page's items, the end of its title, and its arrows. Many pages can be skipped by the ten."""
    pages = -(-len(items) // PAGE_ITEMS)
    arrows = {"‹‹": number - 10, "‹": number - 1, "›": number + 1, "››": number + 10}
    buttons = [Button(arrow, data(to)) for arrow, to in arrows.items() if 0 <= to < pages]
    return items[number * PAGE_ITEMS :][:PAGE_ITEMS], f" {number + 1}/{pages}" * (pages > 1), buttons


@dataclass
class Pages:
    """As one caller sees them."""

    caller: Caller
    scope: str

    @cached_property
    def options(self) -> Options:
        return scopes.options_at(self.caller, self.scope)

    @property
    def admin(self) -> bool:
        return self.caller.role is Role.BOT_ADMIN

    def link(self, label: str, page: str, scope: str = "") -> Button:
        return Button(label, f"menu:{scope or self.scope}:{page}")

    def choice(self, label: str, option: str, value: str, chosen: bool) -> Button:
        return Button(f"✓ {label}" if chosen else label, f"set:{self.scope}:{option}:{value}")

    def switch(self, name: str, option: str, on: bool) -> Button:
        return self.choice(name, option, f"{digest(name)}={'off' if on else 'on'}", on)

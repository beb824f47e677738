"""What the pages of /settings are made of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from bot.features.settings import scopes
from bot.policy.access import Caller, Role
from bot.policy.options import Options
from bot.view.post import Button, Keyboard, digest

T = TypeVar("T")

PAGE_ITEMS = 16

Menu = tuple[str, Keyboard]


def paged(
    items: Sequence[T], number: int, data: Callable[[int], str]
) -> tuple[Sequence[T], str, list[Button]]:
    """Return one page's items, its position for the title, and its arrows.

    `data` gives the data of the button that leads to a page. The double arrows skip ten pages.
    """
    count = math.ceil(len(items) / PAGE_ITEMS)
    start = number * PAGE_ITEMS
    position = f" {number + 1}/{count}" if count > 1 else ""
    targets = {"‹‹": number - 10, "‹": number - 1, "›": number + 1, "››": number + 10}
    arrows = [Button(arrow, data(target)) for arrow, target in targets.items() if 0 <= target < count]
    return items[start : start + PAGE_ITEMS], position, arrows


@dataclass
class Pages:
    """The base of the pages that one caller sees at one scope."""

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

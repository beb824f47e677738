"""The time, as a model is told it."""

import re
from datetime import date, datetime, tzinfo


def now(zone: tzinfo | None) -> str:
    """The present time, for `Question.time`. With no zone it is the machine's."""
    moment = datetime.now().astimezone(zone)
    offset = f"{moment:%z}"
    return f"{moment:%A %Y-%m-%d %H:%M} {place(zone) or f'UTC{offset[:3]}:{offset[3:5]}'}"


def local_time(time: str) -> datetime | None:
    """What the clock showed at a time that `now` gave. None for any other text."""
    try:
        _, day, minute, _ = time.split()
        return datetime.fromisoformat(f"{day} {minute}").replace(tzinfo=None)
    except ValueError:
        return None


def place(zone: tzinfo | None) -> str:
    """The zone's name, such as Asia/Tokyo. A fixed offset has none, nor has a zone that is called "local"."""
    name = getattr(zone, "key", None) or ""
    return name if "/" in name else ""


def day_of(time: str) -> date | None:
    """The date in a time that `now` gave. The questions of the first release have no time."""
    found = re.search(r"\d{4}-\d\d-\d\d", time)
    return date.fromisoformat(found[0]) if found else None

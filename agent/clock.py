"""The time, as a model is told it."""

from datetime import datetime, tzinfo


def now(zone: tzinfo | None) -> str:
    """For `Question.time`. With no zone it is the machine's."""
    moment = datetime.now().astimezone(zone)
    offset = f"{moment:%z}"
    return f"{moment:%A %Y-%m-%d %H:%M} {place(zone) or f'UTC{offset[:3]}:{offset[3:5]}'}"


def place(zone: tzinfo | None) -> str:
    """Such as Asia/Tokyo. A fixed offset has none, nor has a machine's zone that is only called "local"."""
    name = getattr(zone, "key", None) or ""
    return name if "/" in name else ""

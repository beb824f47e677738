"""A chat's flood budget, shared by its topics and by all processes."""

from enum import Enum

from bot.store.ops import Op, Write

INTERVAL_MS = 1000
BURST = 3
GROUP_LIMIT = 20
GROUP_WINDOW_MS = 61_000  # a second over Telegram's minute, for calls on their way
WARY_MS = 300_000  # for this long after a 429, progress is shown less often
WARY_INTERVALS = 5  # between two edits that show progress then


class Urgency(Enum):
    """What a call must leave for more urgent ones: slots of the burst, and of a group's minute."""

    ANSWER = (0, 0)
    NOTICE = (0, 6)
    CARD = (1, 6)
    PROGRESS = (1, 12)


def take_slot(address: int, urgency: Urgency) -> Op[int]:
    """Replies 0 if a call may be made now, and otherwise how many ms to wait."""
    return take_slot_after(address, urgency, 0).map(lambda reply: reply[0])


def take_slot_after(address: int, urgency: Urgency, waited_until: int) -> Op[tuple[int, int]]:
    """Also replies when the wait is over. Given back after it, that holds whatever Redis's clock did."""
    spare, spare_in_window = urgency.value
    limit = GROUP_LIMIT - spare_in_window if address < 0 else 0
    gap = WARY_INTERVALS * INTERVAL_MS if urgency is Urgency.PROGRESS else 0
    return Op(
        [("pace", address, INTERVAL_MS, BURST, spare, GROUP_WINDOW_MS, limit, gap, waited_until)], tuple
    )


def block(address: int, seconds: float) -> Write:
    return ("hold", address, int(seconds * 1000), WARY_MS)

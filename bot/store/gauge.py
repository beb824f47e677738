"""How full the server is, as far as this process knows."""

from dataclasses import dataclass

# How much of its memory these may fill. The rest is for runs in hand, and for deleting.
FILES_SHARE = 0.8
QUESTIONS_SHARE = 0.95
RESERVED_BYTES = 512 << 20  # for the system, the bot and the child processes that read and write files


def fitting_limit(memory: int) -> int:
    """What Redis may hold on a machine with that much. A rewrite forks it, and may copy all its pages."""
    return max((memory - RESERVED_BYTES) // 2, memory // 8)


@dataclass
class Gauge:
    used: int = 0
    limit: int = 0  # none is known
    assumed_limit: int = 0  # for a server that sets none
    refused: bool = False  # a write, since the last reading

    def note(self, used: int, limit: int) -> None:
        self.used = used
        self.limit = limit or self.assumed_limit
        self.refused = False

    def has_room(self, share: float, size: int = 0) -> bool:
        return not self.refused and (not self.limit or self.used + size < share * self.limit)

    def admit_file(self, size: int) -> bool:
        """It counts until the next reading, so that a burst cannot take the same room."""
        fits = self.has_room(FILES_SHARE, size)
        if fits:
            self.used += size
        return fits

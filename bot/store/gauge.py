"""How full the server is, as far as this process knows."""

from dataclasses import dataclass

FILES_SHARE, QUESTIONS_SHARE = 0.8, 0.95  # of its memory; the rest is for runs in hand, and for deleting


@dataclass
class Gauge:
    used: int = 0
    limit: int = 0  # none is known
    refused: bool = False  # a write, since the last reading

    def note(self, used: int, limit: int) -> None:
        self.used, self.limit, self.refused = used, limit, False

    def has_room(self, share: float, size: int = 0) -> bool:
        return not self.refused and (not self.limit or self.used + size < share * self.limit)

    def admit_file(self, size: int) -> bool:
        """It counts until the next reading, so that a burst cannot take the same room."""
        if fits := self.has_room(FILES_SHARE, size):
            self.used += size
        return fits

"""How long to wait between tries while something is down."""

import random
from collections.abc import Iterator


def backoff(first: float = 0.1, longest: float = 5.0) -> Iterator[float]:
    """Yields delays that double. Each is a little random, so that many waiters do not return at once."""
    delay = first
    while True:
        yield delay * random.uniform(0.75, 1)
        delay = min(delay * 2, longest)

"""Which images a model can be sent, and how many of them one request carries."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.context.image_formats import FORMATS, MAX_BYTES, MAX_SIDE, longest_side
from agent.transcript import Image, Question, Reply, Result

# The limits of a request. The present question's own images count toward them, but are always sent.
MAX_IMAGES = 12
MAX_REQUEST_MEGABYTES = 16
MAX_TOOL_IMAGES = 8
NO_IMAGE = " [An image was here. It is no longer shown.]"


def image_of(data: bytes) -> Image:
    """Raises ValueError, with the reason why providers would refuse it."""
    kind = FORMATS.match(data)
    if not kind:
        raise ValueError("it is not a PNG, JPEG, GIF or WebP")
    if len(data) > MAX_BYTES or longest_side(data) > MAX_SIDE:
        raise ValueError(f"it is over {MAX_BYTES / 2**20:g} MB or {MAX_SIDE} pixels a side")
    return Image(f"image/{kind.lastgroup}", base64.b64encode(data).decode())


def images_in(messages: Iterable[Question | Reply | Result]) -> list[Image]:
    return [image for message in messages if not isinstance(message, Reply) for image in message.images]


def newest(images: Sequence[Image], beside: Sequence[Image], most: int) -> tuple[Image, ...]:
    """As many of the last images that have data as a request can carry `beside` others."""
    most = min(most, MAX_IMAGES - len(beside))
    left = (MAX_REQUEST_MEGABYTES << 20) - sum(len(image.data) for image in beside)
    kept: list[Image] = []
    for image in reversed(images):
        if len(kept) < most and 0 < len(image.data) <= left:
            kept.insert(0, image)
            left -= len(image.data)
    return tuple(kept)


def with_newest_images(
    steps: Sequence[Question | Reply | Result], beside: Sequence[Image], most: int
) -> list[Question | Reply | Result]:
    """The steps with only the newest images of their results, and a note for each of the others."""
    found = list(steps)
    shown: list[Image] = []
    for at, message in reversed(list(enumerate(steps))):
        if isinstance(message, Result) and message.images:
            kept = newest(message.images, [*beside, *shown], min(most, MAX_TOOL_IMAGES) - len(shown))
            notes = NO_IMAGE * (len(message.images) - len(kept))
            found[at] = replace(message, text=message.text + notes, images=kept)
            shown += kept
    return found

"""Which images a model can be sent, and how many of them one request carries."""

import base64
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.transcript import Image, Question, Reply, Result

MAX_IMAGE_MEGABYTES, MAX_PIXELS = 5, 8_000  # Anthropic's limits, which are the lowest; it counts the base64
# In a request. The present question's own count toward these, but always go.
MAX_IMAGES, MAX_REQUEST_MEGABYTES = 12, 16
MAX_TOOL_IMAGES = 8
FORMATS = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.S
)
NO_IMAGE = " [An image was here. It is no longer shown.]"


def image_of(data: bytes) -> Image:
    """Raises ValueError, with the reason why providers would refuse it."""
    if not (kind := FORMATS.match(data)):
        raise ValueError("it is not a PNG, JPEG, GIF or WebP")
    if len(data) * 4 / 3 > MAX_IMAGE_MEGABYTES << 20 or _longest_side(data) > MAX_PIXELS:
        raise ValueError(f"it is over {MAX_IMAGE_MEGABYTES * 3 / 4:g} MB or {MAX_PIXELS} pixels a side")
    return Image(f"image/{kind.lastgroup}", base64.b64encode(data).decode())


def carried(messages: Iterable[Question | Reply | Result]) -> list[Image]:
    return [image for message in messages if not isinstance(message, Reply) for image in message.images]


def newest(images: Sequence[Image], beside: Sequence[Image], most: int) -> tuple[Image, ...]:
    """As many of the last that have data as a request can carry `beside` others."""
    most = min(most, MAX_IMAGES - len(beside))
    left = (MAX_REQUEST_MEGABYTES << 20) - sum(len(image.data) for image in beside)
    kept: list[Image] = []
    for image in reversed(images):
        if len(kept) < most and 0 < len(image.data) <= left:
            kept.insert(0, image)
            left -= len(image.data)
    return tuple(kept)


def bounded(
    steps: Sequence[Question | Reply | Result], beside: Sequence[Image], most: int
) -> list[Question | Reply | Result]:
    """With the newest images of their results, and a note for each of the others."""
    found, shown = list(steps), list[Image]()
    for at, message in reversed(list(enumerate(steps))):
        if isinstance(message, Result) and message.images:
            kept = newest(message.images, [*beside, *shown], min(most, MAX_TOOL_IMAGES) - len(shown))
            notes = NO_IMAGE * (len(message.images) - len(kept))
            found[at] = replace(message, text=message.text + notes, images=kept)
            shown += kept
    return found


def _longest_side(image: bytes) -> int:
    """In pixels, from the header of a PNG or a JPEG. For the other kinds, the server is the judge."""
    try:
        if image.startswith(b"\x89PNG"):
            return int(max(struct.unpack_from(">II", image, 16)))
        at = 2
        for _ in range(1_000):  # a JPEG's segments, up to the one that starts the frame
            flag, marker, length, *sides = struct.unpack_from(">BBHxHH", image, at)
            if flag != 0xFF or marker in (0xC0, 0xC1, 0xC2):
                return int(max(sides)) if flag == 0xFF else 0
            at += 2 + length
    except struct.error:
        raise ValueError("it is damaged") from None
    return 0

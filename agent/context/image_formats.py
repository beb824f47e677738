"""The kinds and sizes of image that every model takes. Readers load this without the rest of `agent`."""

import re
import struct

# Anthropic's limits, which are the lowest.
MAX_BYTES = 15 << 18  # 5 MB as base64
MAX_SIDE = 8_000
FORMATS = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.S
)


def longest_side(image: bytes) -> int:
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

"""Images, in a form and a size that every model takes."""

import base64
import io
import re
import struct
from typing import TYPE_CHECKING

from agent.documents import BadFile

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_BYTES, MAX_SIDE = 15 << 18, 8_000  # Anthropic's limits, which are the lowest: 5 MB as base64
SCALED_PIXELS = 5_000_000  # models look at fewer
MAX_PIXELS = 150_000_000
MAX_FRAMES = 5  # of a TIFF, which scanners and faxes fill with pages
KINDS = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)"
    rb"|(?P<bmp>BM.{4}\0{4})|(?P<tiff>II\*\0|MM\0\*)|(?P<avif>.{4}ftypavi[fs])"
    rb"|(?P<heic>.{4}ftyp(?:hei[cxms]|hev[cx]|m[is]f1))",
    re.S,
)
TAKEN = ("png", "jpeg", "gif", "webp")
ORIENTATION = 0x0112


def kind_of(data: bytes) -> str | None:
    return found.lastgroup if (found := KINDS.match(data)) else None


def ready(data: bytes) -> bool:
    """Whether its header shows that it can go as it is, as most photos can. This decodes nothing."""
    if len(data) > MAX_BYTES or re.search(rb"Exif\0|eXIf", data[:70_000]):
        return False
    return kind_of(data) in ("png", "jpeg") and 0 < _longest_side(data) <= MAX_SIDE


def fitted(data: bytes) -> tuple[list[tuple[str, str]], int]:
    """A media type and base64 for each of its first pages, upright, and how many pages it has."""
    from PIL import Image, ImageOps

    if (kind := kind_of(data)) == "heic":
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise BadFile("no_heic") from None
        register_heif_opener(decode_threads=1)
    Image.MAX_IMAGE_PIXELS = None  # a JPEG is scaled as it is decoded, so the limit comes after that
    image = Image.open(io.BytesIO(data))
    small = len(data) <= MAX_BYTES and max(image.size) <= MAX_SIDE
    if kind in TAKEN and small and image.getexif().get(ORIENTATION, 1) == 1:
        return [(f"image/{kind}", base64.b64encode(data).decode())], 1
    count, pages = getattr(image, "n_frames", 1) if kind == "tiff" else 1, []
    for n in range(min(count, MAX_FRAMES)):
        if n:
            image.seek(n)
        image.draft("RGB", _scaled(image.size))
        if image.width * image.height > MAX_PIXELS:
            raise BadFile("too_heavy")
        pages.append(encoded(ImageOps.exif_transpose(image)))
    return pages, count


def encoded(image: "Image") -> tuple[str, str]:
    from PIL import Image

    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image.thumbnail(_scaled(image.size))
    if mode == "RGBA":
        image = Image.alpha_composite(Image.new(mode, image.size, "white"), image).convert("RGB")
    while True:
        image.save(out := io.BytesIO(), "JPEG", quality=88)
        if out.tell() <= MAX_BYTES:
            return "image/jpeg", base64.b64encode(out.getvalue()).decode()
        image = image.reduce(2)


def _scaled(size: tuple[int, int]) -> tuple[int, int]:
    factor = min(1, MAX_SIDE / max(size), (SCALED_PIXELS / size[0] / size[1]) ** 0.5)
    return max(1, int(size[0] * factor)), max(1, int(size[1] * factor))


def _longest_side(image: bytes) -> int:
    """In pixels, from the header of a PNG or a JPEG; 0 if that is broken."""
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
        pass
    return 0

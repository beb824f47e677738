"""Converts images to a form and a size that every model takes."""

import base64
import io
import re
from typing import TYPE_CHECKING

from agent.context.image_formats import FORMATS, MAX_BYTES, MAX_SIDE, longest_side
from agent.documents import BadFile

if TYPE_CHECKING:
    from PIL.Image import Image

SCALED_PIXELS = 5_000_000  # models look at fewer
MAX_PIXELS = 150_000_000
MAX_FRAMES = 5  # of a TIFF, which scanners and faxes fill with pages
KINDS = re.compile(
    FORMATS.pattern + rb"|(?P<bmp>BM.{4}\0{4})|(?P<tiff>II\*\0|MM\0\*)|(?P<avif>.{4}ftypavi[fs])"
    rb"|(?P<heic>.{4}ftyp(?:hei[cxms]|hev[cx]|m[is]f1))",
    re.S,
)
ORIENTATION = 0x0112


def kind_of(data: bytes) -> str | None:
    found = KINDS.match(data)
    return found.lastgroup if found else None


def is_plain(data: bytes) -> bool:
    """Whether an image needs no decoding: its header gives its size, and no Exif data could rotate it."""
    turned = re.search(rb"Exif\0|eXIf", data[:70_000])
    return kind_of(data) in ("png", "jpeg") and not turned and longest_side(data) > 0


def fitted(data: bytes) -> tuple[list[tuple[str, str]], int]:
    """Returns a media type and base64 for each of the image's first pages, and how many pages it has."""
    from PIL import Image, ImageOps

    kind = kind_of(data)
    if kind == "heic":
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise BadFile("no_heic") from None
        register_heif_opener(decode_threads=1)
    Image.MAX_IMAGE_PIXELS = None  # a JPEG is scaled as it is decoded, so the limit comes after that
    image = Image.open(io.BytesIO(data))
    small = len(data) <= MAX_BYTES and max(image.size) <= MAX_SIDE
    if FORMATS.match(data) and small and image.getexif().get(ORIENTATION, 1) == 1:
        return [(f"image/{kind}", base64.b64encode(data).decode())], 1
    count = getattr(image, "n_frames", 1) if kind == "tiff" else 1
    pages = []
    for n in range(min(count, MAX_FRAMES)):
        if n:
            image.seek(n)
        image.draft("RGB", _scaled(image.size))
        if image.width * image.height > MAX_PIXELS:
            raise BadFile("too_heavy")
        pages.append(encoded(ImageOps.exif_transpose(image)))
    return pages, count


def encoded(image: "Image") -> tuple[str, str]:
    """Scales an image down, and returns its media type and base64 as a JPEG on white."""
    from PIL import Image

    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    image.thumbnail(_scaled(image.size))
    if mode == "RGBA":
        image = Image.alpha_composite(Image.new(mode, image.size, "white"), image).convert("RGB")
    while True:
        out = io.BytesIO()
        image.save(out, "JPEG", quality=88)
        if out.tell() <= MAX_BYTES:
            return "image/jpeg", base64.b64encode(out.getvalue()).decode()
        image = image.reduce(2)


def _scaled(size: tuple[int, int]) -> tuple[int, int]:
    factor = min(1, MAX_SIDE / max(size), (SCALED_PIXELS / size[0] / size[1]) ** 0.5)
    return max(1, int(size[0] * factor)), max(1, int(size[1] * factor))

"""The methods that send and fetch files."""

import io
import mimetypes
import re

from ..files import MAX_DOWNLOAD, MAX_PHOTO, MAX_UPLOAD, File, describe
from ..formatting import parse, parse_keyboard
from ..messages import Version
from ..refusal import Refusal
from .sending import send

VOICE_FORMATS = {
    "audio/ogg": re.compile(rb"OggS.{24}OpusHead", re.DOTALL),
    "audio/mpeg": re.compile(rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    "audio/mp4": re.compile(rb".{4}ftyp", re.DOTALL),
}


def sendDocument(telegram, params):
    file = _upload(telegram, params, "document")
    return _send(telegram, params, "documents", file, **_document(telegram, file))


def sendPhoto(telegram, params):
    file = _upload(telegram, params, "photo")
    if file.size > MAX_PHOTO:
        raise Refusal(
            f"file of size {file.size} bytes is too big for a photo; the maximum size is {MAX_PHOTO} bytes"
        )
    data, width, height = _compress(file.data)
    sizes = describe(telegram, "photo", telegram.store_file(data, "photo.jpg"), width=width, height=height)
    return _send(telegram, params, "photos", file, photo=sizes)


def sendVoice(telegram, params):
    file = _upload(telegram, params, "voice")
    mime_type = next((name for name, start in VOICE_FORMATS.items() if start.match(file.data)), None)
    if not mime_type:  # it arrives, but not as a voice note
        return _send(telegram, params, "voice notes", file, **_document(telegram, file))
    voice = describe(telegram, "voice", file, mime_type=mime_type, duration=params.get("duration", 0))
    return _send(telegram, params, "voice notes", file, voice=voice)


def getFile(telegram, params):
    file = telegram.files.get(params.get("file_id"))
    if not file:
        raise Refusal("invalid file_id")
    name = file.id + re.search(r"(\.[A-Za-z0-9]+)?$", file.name)[0]
    if telegram.local_folder:
        (path := telegram.local_folder / name).write_bytes(file.data)
        return file.json() | {"file_path": str(path)}
    if file.size > MAX_DOWNLOAD:
        raise Refusal("file is too big")
    return file.json() | {"file_path": f"files/{name}"}


def _upload(telegram, params, kind):
    file = params.get(kind)
    if not file:
        raise Refusal(f"there is no {kind} in the request")
    if isinstance(file, str):
        file = params.get(file.removeprefix("attach://")) or telegram.files.get(file)
    elif isinstance(file, File) and file.size > MAX_UPLOAD and not telegram.local_folder:
        raise Refusal("Request Entity Too Large", 413)
    if not isinstance(file, File):
        raise Refusal("wrong file identifier/HTTP URL specified")
    if not file.size:
        raise Refusal("file must be non-empty")
    return file


def _document(telegram, file):
    mime_type = mimetypes.guess_type(file.name)[0]
    return {
        "document": describe(telegram, "document", file, **({"mime_type": mime_type} if mime_type else {}))
    }


def _compress(data):
    """Telegram keeps only a JPEG of a photo, of at most 2560 pixels a side."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP", "GIF", "BMP")) as image:
            if sum(image.size) > 10000 or max(image.size) > 20 * min(image.size):
                raise Refusal("PHOTO_INVALID_DIMENSIONS")
            photo = image.convert("RGB")
    except Image.DecompressionBombError:
        raise Refusal("PHOTO_INVALID_DIMENSIONS") from None
    except (OSError, SyntaxError):
        raise Refusal("IMAGE_PROCESS_FAILED") from None
    photo.thumbnail((2560, 2560))
    photo.save(jpeg := io.BytesIO(), "JPEG")
    return jpeg.getvalue(), *photo.size


def _send(telegram, params, right, file, **fields):
    caption = ()
    if params.get("caption", "").strip():
        markup = (params["caption"], params.get("caption_entities"), params.get("parse_mode"))
        caption = parse(*markup, limit=1024, too_long="message caption is too long")
    version = Version(*caption, keyboard=parse_keyboard(params.get("reply_markup")))
    return send(telegram, params, version, right, file, fields)

"""Files, and how the Bot API describes each kind."""

from dataclasses import dataclass, field

MEGABYTE = 1024 * 1024
MAX_DOWNLOAD, MAX_PHOTO, MAX_UPLOAD, MAX_LOCAL_UPLOAD = (n * MEGABYTE for n in (20, 10, 50, 2000))
# kind: (file name, the fields that Telegram always sends)
MEDIA = {
    "photo": ("photo.jpg", {"width": 1280, "height": 960}),
    "voice": ("voice.oga", {"duration": 3, "mime_type": "audio/ogg"}),
    "audio": ("audio.mp3", {"duration": 3, "mime_type": "audio/mpeg"}),
    "video": ("video.mp4", {"duration": 3, "width": 640, "height": 480, "mime_type": "video/mp4"}),
    "animation": ("animation.mp4", {"duration": 3, "width": 640, "height": 480}),
    "video_note": ("note.mp4", {"duration": 3, "length": 240}),
    "document": ("file.txt", {}),
    "sticker": (
        "sticker.webp",
        {
            "type": "regular",
            "width": 512,
            "height": 512,
            "is_animated": False,
            "is_video": False,
            "emoji": "👍",
        },
    ),
}


@dataclass
class File:
    id: str
    data: bytes = field(repr=False)
    name: str
    size: int

    def json(self):
        return {"file_id": self.id, "file_unique_id": f"unique-{self.id}", "file_size": self.size}


def describe(telegram, kind, file, **details):
    """The value of a message's field `kind`."""
    default_name, required = MEDIA[kind]
    media = file.json() | required | ({"file_name": file.name} if kind == "document" else {}) | details
    if kind != "photo":
        return media
    return [telegram.store_file(b"thumbnail", default_name).json() | {"width": 90, "height": 68}, media]

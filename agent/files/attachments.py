"""What a voice note, an image or a file adds to a question."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from agent.citations import JOINT, Attached, Citation
from agent.context.window import IMAGE_TOKENS, MAX_RESULT_TOKENS, NOTE_TOKENS, clip, tokens
from agent.documents import BadFile, Document
from agent.documents.images import kind_of
from agent.documents.reader import read_file, read_image
from agent.media.transcription import default_transcriber, transcribe
from agent.model import ModelError, Request, complete
from agent.models import Models
from agent.text.paging import split
from agent.tools.file_names import folder_name
from agent.transcript import Image, Question, well_formed
from agent.trust import Trust, mixed

__all__ = ["Material", "Upload", "UploadReader", "default_transcriber"]

MAX_MEGABYTES = 20
MAX_OUTLINE_TOKENS = 1_000
MAX_TABLE_TOKENS = 32_000  # a longer table is better computed on than read
STEP_TOKENS = 8_000  # what a question leaves free for its steps, or else half of the room
SOUNDS = re.compile(
    rb"(?P<ogg>OggS\0)|(?P<wav>RIFF.{4}WAVE)|(?P<flac>fLaC)|(?P<mp3>ID3[\2-\4]|\xff[\xe3\xf2\xf3\xfa\xfb])"
    rb"|(?P<m4a>\0...ftypM4A)|(?P<mp4>\0...ftyp(?:iso|mp4|dash|3g[p2]|qt  |M4V|avc1))"
    rb"|(?P<webm>\x1a\x45\xdf\xa3)",
    re.S,
)
VIDEO_TRACK = re.compile(rb"hdlr.{8}vide|\x86.V_(?:VP|AV1|MPEG)", re.S)
SOUND_ONLY = "[These words are from a video. Its picture is not shown.]\n"
MAX_LISTED_PAGES = 20
DELETED_FILE = "[A file was attached here, and has been deleted.]"
IN_THE_FOLDER = " It is in run_python's folder."
# The refusals that are only our readers' own, each with what the model is told. Code may open such a file.
LEFT_TO_CODE = {
    **dict.fromkeys(["unknown_type", "empty"], "it has no text that can be shown here"),
    **dict.fromkeys(
        ["pages", "cells", "characters", "unpacked", "members", "too_heavy"], "it is too large to show here"
    ),
}
FILE_ENDS = "[End of file]"
DESCRIBE = (
    "Describe each image for someone who cannot see it and must answer the user's message. "
    "Copy out the text and numbers in it exactly. Do not answer the message."
)


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that a person has sent."""

    name: str
    data: bytes = field(repr=False)
    speech: bool = False  # a voice note, audio, a video or a video note
    seconds: float = 0  # its length, if the sender states it


@dataclass(frozen=True, slots=True)
class Material:
    """What one upload adds to a question."""

    text: str  # for the question
    images: tuple[Image, ...] = ()
    document: Document | None = None  # to be kept where the tools find it
    heard: str = ""
    brief: str = ""  # stands for a long `text` in later turns
    trust: Trust = "reader"  # "model" if it is the asker speaking
    source: Citation | None = None  # with which its text is erased
    whole_file: bool = False  # `text` has all of `document`
    labelled: bool = False  # as in Attached
    in_folder: str = ""  # the name by which the text says that code finds the upload; it is to be kept so

    @property
    def file_name(self) -> str:
        """The name under which the upload is to be kept, if it is."""
        return self.document.name if self.document else self.in_folder

    @property
    def encoding(self) -> str:
        """The encoding that was assumed for a text, if it had to be guessed. The sender should be told."""
        return self.document.encoding if self.document else ""


@dataclass(frozen=True)
class UploadReader:
    """Makes materials of uploads. Its methods raise BadFile, or a server's ModelError."""

    models: Models
    transcribe_model: str | None = None
    vision_model: str | None = None

    async def read(self, upload: Upload, room: int, *, for_code: bool = False) -> Material:
        """`room` is the tokens that the upload may take in the question.

        `for_code` says that code will find the upload in its folder, so it is of use even if unreadable.
        """
        name = folder_name(upload.name)
        data = upload.data
        if len(data) > MAX_MEGABYTES << 20:
            raise BadFile("too_big", limit=MAX_MEGABYTES)
        if not data:
            raise BadFile("empty")
        if upload.speech or SOUNDS.match(data):
            return await self._listen(upload, name, room, for_code)
        if kind_of(data):
            return await _picture(name, data, for_code)
        try:
            return _whole_or_outline(await read_file(name, data), room, for_code)
        except BadFile as error:
            if not (for_code and error.reason in LEFT_TO_CODE):
                raise
            why = LEFT_TO_CODE[error.reason]
            label = f"[File {name!r}, {len(data)} bytes.{IN_THE_FOLDER} Open it there, since {why}.]"
            return Material(label, labelled=True, in_folder=name)

    async def _listen(self, upload: Upload, name: str, room: int, for_code: bool) -> Material:
        if not self.transcribe_model:
            raise BadFile("no_transcriber")
        extension = _sound_extension(upload.data)
        heard = await transcribe(self.models, self.transcribe_model, upload.data, extension, upload.seconds)
        if not heard:
            raise BadFile("nothing_heard")
        text = SOUND_ONLY + heard if VIDEO_TRACK.search(upload.data) else heard
        if tokens(text) > min(room, MAX_RESULT_TOKENS):
            document = Document(name, tuple(split(text)))
            return replace(_whole_or_outline(document, room, for_code), heard=heard)
        if for_code and PurePath(name).suffix:  # a voice note has none, and is only its words
            label = f"[File {name!r}, a recording.{IN_THE_FOLDER} These are its words.]"
            return Material(f"{label}\n{text}", heard=heard, labelled=True, in_folder=name)
        return Material(text, heard=heard)

    async def describe(self, images: Sequence[Image], question: str) -> Material:
        """The images in words, for a model that cannot see."""
        if not self.vision_model:
            raise ModelError("no_vision", "The model")
        asked = Question(clip(question, 500).strip() or "What is this?", images=tuple(images))
        reply = await complete(self.models.get(self.vision_model), Request(DESCRIBE, [asked]))
        if not reply.text.strip():
            raise BadFile("nothing_seen")
        text = f"[What the attached images show]\n{reply.text.strip()}\n[End of description]"
        return Material(text, trust="outside")


def share_of(room: int, text: str, uploads: int) -> int:
    """The tokens that each upload may take in a question."""
    left = room - tokens(text)
    return max(left // 2, left - STEP_TOKENS) // max(1, uploads)


def evened_out(materials: Sequence[Material], share: int) -> list[Material]:
    """What some uploads left of their shares lets longer documents in whole, the shortest first."""
    evened = list(materials)
    spare = sum(share - tokens(material.text) - IMAGE_TOKENS * len(material.images) for material in materials)
    documents = [(index, material.document) for index, material in enumerate(materials) if material.document]
    documents.sort(key=lambda pair: sum(map(len, pair[1].pages)))
    for index, document in documents:
        spare += tokens(evened[index].text)
        for_code = bool(evened[index].in_folder)
        if text := _whole(document, spare, for_code):
            brief = _brief(document, text, share, for_code)
            evened[index] = replace(evened[index], text=text, brief=brief, whole_file=True)
        spare -= tokens(evened[index].text)
    return evened


def with_materials(question: Question, materials: Sequence[Material]) -> Question:
    """The question with the materials before it. Their images take the place of any that it had."""
    images = tuple(image for material in materials for image in material.images)
    trust = mixed(question.trust, *(material.trust for material in materials))
    spoken = [material.text for material in materials if material.trust == "model"]
    typed = None if trust == "model" else "\n".join([*spoken, question.own_words])
    return replace(_preceded(question, materials), images=images, typed=typed, trust=trust)


def without_materials(question: Question, erased: Callable[[Citation], bool]) -> Question:
    """A note takes the place of the text of each attachment that is erased."""
    if not any(part.source and erased(part.source) for part in question.attached):
        return question
    text = question.text
    brief = question.brief or question.text
    typed = question.typed
    materials = []
    for part in question.attached:
        material = Material(
            text[: part.chars],
            brief=brief[: part.brief_chars],
            source=part.source,
            whole_file=part.whole_file,
            labelled=part.labelled,
        )
        if zlib.crc32(material.text.encode()) != part.checksum:  # it was asked again, and not yet read
            return question
        text = text[part.chars + len(JOINT) :]
        brief = brief[part.brief_chars + len(JOINT) :]
        if part.source and erased(part.source):
            typed = typed and typed.replace(material.text, "")
            material = Material(DELETED_FILE, labelled=True)
        materials.append(material)
    return _preceded(replace(question, text=text, brief=brief, typed=typed, attached=()), materials)


def without_labels(question: Question) -> str:
    """Its text as people may be shown it: each file's name and words, and none of the lines for the model."""
    rest = question.text
    shown = []
    for part in question.attached:
        text = rest[: part.chars]
        if zlib.crc32(text.encode()) != part.checksum:  # it was asked again, and not yet read
            return question.text
        rest = rest[part.chars + len(JOINT) :]
        if part.labelled:
            lines = text.split("\n")[1 : -1 if part.whole_file else None]
            text = "\n".join([part.source.name, *lines]) if part.source else ""
        shown.append(text)
    return JOINT.join(filter(None, [*shown, rest]))


def _preceded(question: Question, materials: Sequence[Material]) -> Question:
    """The question with the materials' texts before its own, and a record of where each one lies."""
    texts = []
    briefs = []
    attached = []
    for material in materials:
        text = well_formed(material.text)
        if not text:
            continue
        brief = well_formed(material.brief) or text
        checksum = zlib.crc32(text.encode())
        texts.append(text)
        briefs.append(brief)
        attached.append(
            Attached(len(text), len(brief), checksum, material.source, material.whole_file, material.labelled)
        )
    text = JOINT.join(filter(None, [*texts, question.text]))
    brief = JOINT.join(filter(None, [*briefs, question.brief or question.text]))
    return replace(
        question, text=text, brief=brief if brief != text else "", attached=(*attached, *question.attached)
    )


def _sound_extension(data: bytes) -> str:
    if sound := SOUNDS.match(data):
        return str(sound.lastgroup)
    return "mp4" if data[4:8] == b"ftyp" else "mp3"


async def _picture(name: str, data: bytes, for_code: bool) -> Material:
    shown, count = await read_image(data)
    cut = f" has {count} pages. Only the first {len(shown)} are shown." if count > len(shown) else ""
    if not for_code:
        return Material(cut and f"[File {name!r}{cut}]", tuple(shown))
    label = f"[File {name!r}{cut or ' is an attached image.'}{IN_THE_FOLDER}]"
    return Material(label, tuple(shown), labelled=True, in_folder=name)


def _whole_or_outline(document: Document, room: int, for_code: bool) -> Material:
    """The whole document if there is room, and otherwise an outline and how to read on."""
    whole = _whole(document, room, for_code)
    text = whole or _outline(document, room, for_code)
    return Material(
        text,
        document=document,
        brief=_brief(document, text, room, for_code),
        whole_file=bool(whole),
        labelled=True,
        in_folder=document.name if for_code else "",
    )


def _brief(document: Document, text: str, room: int, for_code: bool) -> str:
    return _outline(document, room, for_code) if tokens(text) > MAX_RESULT_TOKENS else ""


def _whole(document: Document, room: int, for_code: bool) -> str:
    """The document's full text between two labels. It is empty if that does not fit."""
    room = min(room, MAX_TABLE_TOKENS) if document.tables else room
    if sum(map(len, document.pages)) > 3 * room:
        return ""
    about = "".join(f"{table.about}\n" for table in document.tables)
    body = "".join(
        f"[Page {n}]\n{page}\n" if document.printed else page for n, page in enumerate(document.pages, 1)
    )
    head = f"[File {document.name!r}.{_doubts(document)}{_how_to_use(document, for_code)}]"
    text = f"{head}\n{about}{body.rstrip()}\n{FILE_ENDS}"
    return text if tokens(text) <= room else ""


def _doubts(document: Document) -> str:
    said = ""
    if document.encoding:
        said += f" Its encoding was assumed to be {document.encoding}, so some characters may be wrong."
    if scanned := document.scanned:
        listed = ", ".join(map(str, scanned[:MAX_LISTED_PAGES]))
        more = f" and {len(scanned) - MAX_LISTED_PAGES} more" if len(scanned) > MAX_LISTED_PAGES else ""
        said += f" Scanned pages, which are not in its text: {listed}{more}."
    return said


def _how_to_use(document: Document, for_code: bool) -> str:
    where = IN_THE_FOLDER if for_code else ""
    tables = document.tables
    if not tables:
        return where
    sheet = f", sheet={tables[0].name!r}" if len(tables) > 1 else ""
    rows = f"rows({document.name!r}{sheet})"
    return f"{where} To count or add up, use run_python, where {rows} gives a list of dicts."


def _outline(document: Document, room: int, for_code: bool) -> str:
    pages = document.pages
    tables = document.tables
    how = f"{_doubts(document)} Use read_document to read a page or to search it."
    how += _how_to_use(document, for_code)
    head = f"[File {document.name!r}, {len(pages)} pages.{how}]\n"
    left = min(room - tokens(head), MAX_OUTLINE_TOKENS) - NOTE_TOKENS
    outline = "".join(f"{table.about}\n{table.sample}" for table in tables)
    if tokens(outline) > left:
        # Every sheet's columns matter more than one sheet's rows.
        outline = "".join(f"{table.about}\n" for table in tables)
    outline = clip(outline or f"It begins: {clip(pages[0], 80)}", left) if left > 0 else ""
    return (head + outline).rstrip()

"""What a file may be opened as. Some programs go by its name and others by its content, so both count."""

import codecs
import re
from typing import Literal

from agent.documents import images

Kind = Literal[
    "zip", "packed", "pdf", "rtf", "html", "xml", "markdown", "mail", "delimited", "shortcut", "unknown"
]

NAMES: dict[Kind, str] = {
    "zip": "zip docx docm dotx dotm xlsx xlsm xlsb xltx xltm xlam pptx pptm potx potm ppsx ppsm ppam "
    "odt ott ods ots odp otp odg epub",
    "pdf": "pdf",
    "rtf": "rtf",
    "html": "html htm shtml",
    "xml": "xml svg xhtml xht kml fodt fods fodp fodg",
    "markdown": "md markdown mdown mkd",
    "mail": "eml mht mhtml",
    "delimited": "csv tsv tab",
    # These exist to open, fetch or install something else.
    "shortcut": "lnk url website webloc inetloc fileloc desktop scf pif iqy oqy dqy rqy odc udl rdp "
    "library-ms search-ms searchconnector-ms settingcontent-ms appref-ms application appinstaller jnlp "
    "theme themepack hta wsf wsh sct msc reg m3u m3u8 pls asx wax wvx xspf",
    # Office opens these whatever they hold, and finds formulas or a web page even in plain text.
    "unknown": "doc wbk xls xlt xla xlm xlw ppt pps ppa slk dif prn msg fdf xfdf xdp exe com scr",
}
BY_NAME = {extension: kind for kind, extensions in NAMES.items() for extension in extensions.split()}
# An editor opens these, even if they begin as a web page does.
SOURCE_NAMES = ("txt", "php", "vue", "svelte", "jsp", "erb", "ejs", "hbs", "j2", "jinja", "xsl", "xslt")

CONTAINERS: dict[Kind, re.Pattern[bytes]] = {
    "zip": re.compile(rb"PK\x03\x04|PK\x05\x06"),
    "packed": re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|.{257}ustar[\0 ]", re.S),
    "pdf": re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-"),
    "rtf": re.compile(rb"\s*\{\\rt"),
    "unknown": re.compile(rb"ID;P(?s:.*)\n(C|NN);(.*;)?E"),  # SYLK with a formula, under any name
}
INERT = re.compile(
    rb"RIFF.{4}(WAVE|AVI )|ID3|\xff[\xf1-\xfb]|OggS|fLaC|MThd|.{4}ftyp(isom|mp4|M4)|\x1aE\xdf\xa3"  # to play
    rb"|\0\0\x01\0|\x01\0\0\0.{36} EMF|\xd7\xcd\xc6\x9a|VCLMTF"  # icons and drawings
    rb"|\0\x01\0\0\0|OTTO|wOF[F2]"  # fonts
    rb"|PAR1|ARROW1|SQLite format 3\0|\x93NUMPY",  # data
    re.S,
)
NOT_TEXT = re.compile("[\0-\6\x0e-\x19]")
HTML = re.compile(r"\s*<(!doctype html|!--|html|head|body|script|iframe|meta|img|div|table)", re.I)
XML = re.compile(r"\s*<(\?xml|!doctype|svg)", re.I)
START_BYTES = 4096


def kinds_of(name: str, data: bytes) -> set[Kind]:
    """There are none for a picture or plain text, which need no further look."""
    extension = extension_of(name)
    start = data[:START_BYTES]
    kinds: set[Kind] = {kind for kind, pattern in CONTAINERS.items() if pattern.match(data)}
    if extension in BY_NAME:
        kinds.add(BY_NAME[extension])
    if kinds or images.kind_of(start) or INERT.match(start):
        return kinds
    text = start.decode(encoding_of(start), "replace")
    if NOT_TEXT.search(text):
        return {"unknown"}
    if extension in SOURCE_NAMES:
        return set()
    if HTML.match(text):
        return {"html"}
    return {"xml"} if XML.match(text) else set()


def extension_of(name: str) -> str:
    _, dot, extension = name.rstrip(". ").rpartition(".")
    return extension.lower() if dot else ""


def encoding_of(data: bytes) -> str:
    """Without a byte order mark it may be another one, but the characters of markup are the same in those."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def text_of(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")

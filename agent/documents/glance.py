"""Whether a file may be a document, by its first bytes."""

import re

PACKED = re.compile(rb"\s*%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\xff\xfe|\xfe\xff")  # Office files and UTF-16 too


def may_be_document(data: bytes) -> bool:
    is_text = len(re.findall(rb"[\0-\6]", data[:4096])) <= 4
    return bool(data) and (is_text or bool(PACKED.match(data)))

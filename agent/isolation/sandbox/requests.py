"""How the code's requests travel to the program.

The program reads them in its event loop, where megabytes of JSON could take seconds. So only a small outline
is JSON. The request's own texts follow it as they are, parted by bytes that UTF-8 never has.
"""

import json
from typing import Any

Request = dict[str, Any]

MAX_BYTES = 8 << 20
MAX_OUTLINE_BYTES = 256 << 10
BETWEEN = b"\xff"
END = b"\xfe"


def pack(request: Request) -> bytes:
    texts = {name: value for name, value in request.items() if isinstance(value, str)}
    others = {name: value for name, value in request.items() if name not in texts}
    outline = _encoded(json.dumps([others, list(texts)], ensure_ascii=False))
    _check_outline(outline)
    packed = BETWEEN.join([outline, *map(_encoded, texts.values())]) + END
    if len(packed) > MAX_BYTES:
        raise ValueError(f"Over {MAX_BYTES >> 20} MB cannot be passed in one call.")
    return packed


def unpack(packed: bytes) -> Request:
    """The bytes may be anything. If they are no request, this raises ValueError."""
    outline, _, rest = packed.removesuffix(END).partition(BETWEEN)
    _check_outline(outline)
    try:
        others, names = json.loads(outline)
        texts = rest.split(BETWEEN, len(names) - 1) if names else []
        return {**others, **{name: text.decode() for name, text in zip(names, texts, strict=True)}}
    except (TypeError, RecursionError) as error:
        raise ValueError("This is no request.") from error


def _check_outline(outline: bytes) -> None:
    if len(outline) > MAX_OUTLINE_BYTES:
        raise ValueError("There are too many values to pass in one call.")


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")

"""The bot's own texts, in the language of whoever is being served."""

import tomllib
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

LOCALES = Path(__file__).with_name("locales")
LANGUAGES = ("en", *sorted(file.stem for file in LOCALES.glob("*.toml")))

language: ContextVar[str] = ContextVar("language", default="en")


@cache
def catalogue(code: str) -> dict[str, Any]:
    """The language's own `name`, and its `texts` by their English wording."""
    if code == "en" or code not in LANGUAGES:
        return {"name": "English", "texts": {}}
    files = [LOCALES / f"{code}.toml", *(LOCALES / code).glob("*.toml")]  # the core's, then each feature's
    core, *parts = (tomllib.loads(file.read_text("utf-8-sig")) for file in files)
    texts = core.get("texts", {})
    for part in parts:
        texts |= part
    return core | {"texts": texts}


def t(text: str, /, **values: object) -> str:
    """Translates a text. `text` is its English wording, with {placeholders} for the values."""
    wording: str = catalogue(language.get())["texts"].get(text, "").strip() or text
    return wording.format(**values)


def in_language(code: str, compose: Callable[[], T]) -> T:
    """Calls `compose` in another language, for a reader other than the one being served."""
    token = language.set(code)
    try:
        return compose()
    finally:
        language.reset(token)

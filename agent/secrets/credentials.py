"""Telling which values are secrets, from their names and their look."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

# These read a name as lower-case words, joined by underscores.
_SURE = r"token|secret|pass(word|wd|phrase)|(api|access|secret|private)_?key|(?<![a-z])(pass|pwd?|pat)"
_LIKELY = r"(?<!public_)key|(?<!by)pass|auth(orization)?|bearer|cookie|cred(ential)?s?|sig(nature)?|salt"
ENDS_AS_SECRET = re.compile(rf"({_SURE})$")
MAY_END_AS_SECRET = re.compile(rf"({_SURE}|{_LIKELY})$")
MENTIONS_SECRET = re.compile(rf"({_SURE}|{_LIKELY}|(api_?key|secret|token|password)s)(_|$)")
# A name that ends so tells where a secret is kept or how it is used.
ABOUT_SECRET = re.compile(
    r"_(file|path|dir|sock|url|uri|endpoint|host|domain|server|name|user(name)?|email|id|type|mode|method"
    r"|provider|scopes?|model|encoding|algorithm|prefix|expiry|version)$"
)
RANDOM_LOOKING = re.compile(r"(?![A-Za-z]+(?![A-Za-z0-9]))(?<![A-Za-z0-9])[A-Za-z0-9]{24,}")
MIN_CHARS = 6


def in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yield the secrets in an environment. It holds much that no tool uses, so ordinary words are spared."""
    for name, value in variables:
        yield from (secret for secret in in_setting(name, value, ENDS_AS_SECRET) if not _is_ordinary(secret))
        if "webhook" in name.lower():  # whoever has such an address may post to it
            yield from RANDOM_LOOKING.findall(value)


def is_word(value: str) -> bool:
    """Whether it is a short word, written as people write one."""
    return len(value) < 10 and value.isalpha() and (value.islower() or value.isupper() or value.istitle())


def _is_ordinary(value: str) -> bool:
    """Whether it is a word such as "postgres", or a small number. Hiding one would only give it away."""
    shortest_secret = 8 if value.isdigit() else MIN_CHARS
    return is_word(value) or len(value) < shortest_secret


def names_a_secret(name: str) -> bool:
    words = _words(name)
    return bool(MENTIONS_SECRET.search(words)) and not ABOUT_SECRET.search(words)


def in_setting(name: str, value: str, sure: re.Pattern[str]) -> Iterator[str]:
    """Yield the secrets in one setting. If `sure` matches a name, its value need not look like a key."""
    for key, text in [(name, value), *_parts(value)]:
        if _is_secret(key, text, sure):
            yield from (text, unquote(text), re.sub(r"(?i)^(bearer|basic|token) +", "", text))
    for user, password in re.findall(r"://([^/:@\s]*)(?::([^/\s]*))?@", value):
        yield from RANDOM_LOOKING.findall(user)
        if password:
            login = f"{user}:{password}"
            basic = base64.b64encode(unquote(login).encode(errors="replace")).decode()
            yield from (password, unquote(password), basic)
            if _is_ordinary(password):
                yield login


def _parts(value: str) -> list[tuple[str, str]]:
    """Return the named values in a query, a connection string or a JSON object."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(value)
        if isinstance(fields, dict):
            return [(key, text) for key, text in fields.items() if isinstance(text, str)]
    return re.findall(r"(?<![\w-])([\w-]+)=([^&;\s]+)", value)


def _is_secret(name: str, value: str, sure: re.Pattern[str]) -> bool:
    if len(value) < MIN_CHARS or not names_a_secret(name) or _is_path(value):
        return False
    return bool(sure.search(_words(name))) or _looks_generated(value)


def _words(name: str) -> str:
    """Write a name as lower-case words joined by underscores, without its numbers."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _looks_generated(value: str) -> bool:
    """Whether a value looks random, which tells a STRIPE_KEY from a SORT_KEY."""
    mixed = len(value) >= 8 and re.search(r"[0-9]", value) and re.search(r"[A-Za-z]", value)
    return bool(mixed or re.search(r"\S{12}", value))


def _is_path(value: str) -> bool:
    """Whether it is a file's path. A key in Base64 can start with a slash too, but it has capitals."""
    return os.path.exists(value) or (value.startswith(("/", "~/", "./")) and value.islower())  # noqa: PTH110

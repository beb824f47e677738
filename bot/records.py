"""Dataclasses as the JSON that is stored."""

from functools import cache
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")

_adapter = cache(TypeAdapter)


def dump(record: object) -> str:
    return to_json(record).decode()


def load(kind: type[T], stored: str) -> T:
    record: T = _adapter(kind).validate_json(stored)  # type: ignore[arg-type]
    return record

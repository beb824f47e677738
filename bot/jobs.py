"""Stored work. A feature defines its own jobs, and `bot.ask` has those of a run."""

import json
from typing import Any, ClassVar

from pydantic_core import to_json

from bot.language import t
from bot.records import load

_BY_KIND: dict[str, type["Job"]] = {}


class Job:
    """A frozen dataclass. It is stored, so a new field needs a default."""

    __slots__ = ()
    kind: ClassVar[str]  # stored with it, so it never changes

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            _BY_KIND[cls.kind] = cls

    @property
    def scheduled_by(self) -> int:
        """The person whose schedule queued it, or 0 if somebody has just asked for it."""
        return 0

    def apology(self) -> str:
        """What is said at its `place` if it keeps failing. With an empty text, nothing is."""
        return set_aside()


def set_aside() -> str:
    return "⚠️ " + t("Something went wrong on my side, so I set this aside. Please try again.")


def dump_job(job: Job) -> str:
    fields = to_json(job).decode().removesuffix("}")
    comma = "" if fields == "{" else ","
    return f'{fields}{comma}"kind":"{job.kind}"}}'


def load_job(stored: str) -> Job:
    """Raises ValueError."""
    kind = json.loads(stored).get("kind")
    if kind not in _BY_KIND:
        raise ValueError(f"There is no job of the kind {kind}.")
    return load(_BY_KIND[kind], stored)

"""Checks the files that code made, in a limited child process and out of the code's reach."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agent.documents import images
from agent.errors import ToolError
from agent.isolation.isolated import isolated
from agent.outgoing.delimited import SUSPECT
from agent.outgoing.kinds import kinds_of

MAX_SECONDS = 60
MAX_COMPUTING_SECONDS = 10
MAX_GLANCED_BYTES = 1 << 20  # a search of more would hold up the event loop


@dataclass(frozen=True, slots=True)
class Checked:
    files: dict[str, bytes] = field(default_factory=dict)  # those that may be sent
    notes: list[str] = field(default_factory=list)  # for the model: what was changed or withheld, and why


async def checked(
    made: Mapping[str, bytes],
    originals: Mapping[str, bytes],
    code: Sequence[str] = (),
    data: Mapping[str, bytes] | None = None,
) -> Checked:
    """Cleans or withholds each of the files in `made`.

    `originals` are the person's own files, `data` is whatever else the code could read, and `code` holds the
    source of this call and of earlier ones.
    """
    suspects = {name: content for name, content in made.items() if needs_a_look(name, content)}
    if not suspects:
        return Checked(dict(made))
    from agent.outgoing.verdicts import verdicts

    job = (suspects, _without_pictures(originals), list(code), _without_pictures(data or {}))
    try:
        found = await isolated(verdicts, *job, seconds=MAX_SECONDS)
    except ToolError as error:
        others = {name: content for name, content in made.items() if name not in suspects}
        return Checked(others, [f"Not sent, since the check of {list(suspects)} failed. {error}"])
    result = Checked(dict(made))
    for name, verdict in found.items():
        result.notes.extend(verdict["notes"])
        if not verdict["sent"]:
            del result.files[name]
        elif verdict["cleaned"] is not None:
            result.files[name] = b64decode(verdict["cleaned"])
        if verdict["wants_values"]:
            await _save_values(name, result)
    return result


async def _save_values(name: str, result: Checked) -> None:
    """It has a child of its own, so that a workbook is sent even if its formulas take too long."""
    from agent.outgoing.saved_values import with_values

    try:
        computed, remark = await isolated(with_values, result.files[name], seconds=MAX_COMPUTING_SECONDS)
    except ToolError:
        computed = None
        remark = "they take too much time or memory"
    if computed is None:
        result.notes.append(
            f"The formulas in {name!r} have no saved values, so a preview will not show them ({remark}). "
            "A spreadsheet program works them out, if they are right."
        )
        return
    result.files[name] = b64decode(computed)
    if remark:
        result.notes.append(f"The formulas in {name!r} give {remark}.")


def needs_a_look(name: str, data: bytes) -> bool:
    kinds = kinds_of(name, data)
    if kinds == {"delimited"} and len(data) <= MAX_GLANCED_BYTES:
        return bool(SUSPECT.search(data))
    return bool(kinds)


def _without_pictures(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: data for name, data in files.items() if not images.kind_of(data)}

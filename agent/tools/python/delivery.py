"""Sends the files that code made, and keeps those under work/."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from agent.context.image_formats import FORMATS
from agent.guards.outputs import MAX_FILE_MEGABYTES, MAX_NAMED, MAX_RESULT_FILES, plain_name
from agent.outgoing.check import checked, needs_a_look
from agent.tool import Context, Output, ToolError
from agent.tools.file_names import free_name
from agent.tools.python.folder import Folder
from agent.tools.python.functions import Functions
from agent.tools.python_paths import OUTBOX, is_cache, is_sent
from agent.tools.workspace import WORK
from agent.transcript import File, Reply, turns

OWN_TOOLS = ("run_python", "send_file", "draw_chart")  # their files hold only what the model put there


async def send(
    changed: Mapping[str, bytes], code: str, folder: Folder, functions: Functions, context: Context
) -> Output:
    files = _by_name(changed)
    notes = []
    if barred := [name for name, data in files.items() if _maker_of(data) not in functions.makers]:
        notes.append(f"Not sent, since sending such files is switched off here: {_listed(barred)}.")
    allowed = [name for name in files if name not in barred]
    if unfit := [name for name in allowed if not 0 < len(files[name]) <= MAX_FILE_MEGABYTES << 20]:
        notes.append(
            f"Not sent, since a file may not be over {MAX_FILE_MEGABYTES} MB or empty: {_listed(unfit)}."
        )
    allowed = [name for name in allowed if name not in unfit]
    going = {name: files[name] for name in _fitting(allowed, MAX_RESULT_FILES - len(functions.made))}
    if left_out := [name for name in allowed if name not in going]:
        notes.append(
            f"Not sent, since a call may give {MAX_RESULT_FILES} files: {_listed(left_out)}. "
            f"If the user wants them, put them in a zip. Drafts go under {WORK}."
        )
    if not going:
        return Output("\n".join(notes))
    if any(needs_a_look(name, data) for name, data in going.items()):
        await folder.fetch_sources()
    originals = {path: data for path, data in folder.read.items() if not folder.listing[path].made}
    data = _other_data(folder, functions, context)
    result = await checked(going, originals, [*_earlier_code(context), code], data)
    notes += result.notes
    for name, content in result.files.items():
        if name in folder.listing and folder.listing[name].becomes and content != folder.read.get(name):
            notes.append(f"The original of {name!r} is now called {folder.listing[name].becomes!r}.")
    return Output("\n".join(notes), tuple(File(name, data) for name, data in result.files.items()))


async def keep(changed: Mapping[str, bytes], removed: Collection[str], folder: Folder) -> Output:
    work = {path: data for path, data in changed.items() if path.startswith(WORK) and not is_cache(path)}
    gone = [path for path in removed if path.startswith(WORK)]
    notes = []
    if still_there := sorted(path for path in removed if path not in gone):
        notes.append(f"Code cannot delete the chat's files, so these stay: {_listed(still_there)}.")
    if work and not folder.workspace:
        notes.append(f"Nothing under {WORK} is kept here, so later calls will not find it.")
    elif folder.workspace and (work or gone):
        try:
            await folder.workspace.save_work(work, gone)
        except ToolError as error:
            notes.append(str(error))
        else:
            if work:
                notes.append(f"Kept, and not sent: {_listed(list(work))}.")
    return Output("\n".join(notes))


def _by_name(changed: Mapping[str, bytes]) -> dict[str, bytes]:
    """Names the files that are to be sent. One in a subfolder keeps that in its name only if it must."""
    files: dict[str, bytes] = {}
    for path in sorted(filter(is_sent, changed), key=lambda path: path.count("/")):
        name = plain_name(path)
        if files.get(name) != changed[path]:
            parent = PurePosixPath(path).parent.name
            prefix = "other" if parent in ("", OUTBOX) else parent
            files[plain_name(free_name(name, files, prefix))] = changed[path]
    return files


def _fitting(names: list[str], room: int) -> list[str]:
    """Files of one type go together or not at all, the fewest first. So a zip goes before its parts."""
    by_type = defaultdict(list)
    for name in names:
        by_type[PurePosixPath(name).suffix].append(name)
    fitting: set[str] = set()
    for group in sorted(by_type.values(), key=len):
        if len(fitting) + len(group) <= room:
            fitting.update(group)
    return [name for name in names if name in fitting]


def _maker_of(data: bytes) -> str:
    """The function whose switch also holds for such a file."""
    return "draw_chart" if FORMATS.match(data) else "send_file"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(repr, names[:MAX_NAMED])) + more


def _earlier_code(context: Context) -> list[str]:
    calls = [call for entry in context.transcript if isinstance(entry, Reply) for call in entry.calls]
    return [str(call.arguments.get("code", "")) for call in calls if call.tool == "run_python"]


def _other_data(folder: Folder, functions: Functions, context: Context) -> dict[str, bytes]:
    """All that the code has read, but for the person's files and the model's own."""
    own = {
        file.name
        for turn in turns(context.transcript)
        for step in turn.steps
        for call, result in step.successes
        if call.tool in OWN_TOOLS
        for file in result.files
    }
    files = {
        path: data for path, data in folder.read.items() if folder.listing[path].made and path not in own
    }
    return files | {f"rows/{number}.json": table.encode() for number, table in enumerate(functions.tables)}

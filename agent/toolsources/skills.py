"""Skills: the operator's folders of instructions, each with a SKILL.md. Nothing in them is ever run."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import yaml

from agent import ranking
from agent.context import window
from agent.text.lengths import fitting_chars
from agent.tool import Context, Output, Tool, ToolError, tool
from agent.toolsources.source import ConfigError, Publish, Source
from agent.transcript import Entry, Question, Remark, well_formed

MAIN_FILE = "SKILL.md"
MAX_FILE_BYTES = 2_000_000
MAX_PAGE_TOKENS = 12_000
MAX_FILES = 40  # that are named with a skill's text
MAX_DEPTH = 6  # of the folders that are searched for skills
MENU_BYTES = 8_000
DESCRIPTION_CHARS = (1_024, 500, 250, 120, 60)  # the first with which the menu fits
SUGGESTED = 5
PURPOSE = (
    "Read a skill's instructions before doing a task that it covers, or if the user names it as $NAME, "
    "listed or not. `file` reads one of its files."
)
FOR_PEOPLE = "disable-model-invocation"
NAME = re.compile(r"[\w.-]{1,64}")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
FIELD = re.compile(
    rf"^(name|description|{FOR_PEOPLE}):[ \t]*(?:[>|][+-]?$)?(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path  # with no link in it
    body: str
    only_by_name: bool  # the model is not told of it, and may read it only once a person has named it


def sources(folder: Path) -> list[Source]:
    try:
        skills, problems = _load(folder)
    except OSError as error:
        raise ConfigError(folder, str(error.strerror)) from None

    async def serve(publish: Publish) -> None:
        publish([_use_skill(skills)] if skills else [], "; ".join(problems))

    return [Source("skills", serve, retry=False, version=list(map(_version, skills.values())))]


def _version(skill: Skill) -> object:
    """Return what changes when a skill is edited. Its other files count by their sizes and times."""
    files = []
    with suppress(OSError):
        for name in islice(_files(skill.folder), MAX_FILES):
            stat = (skill.folder / name).stat()
            files.append((name, stat.st_size, stat.st_mtime_ns))
    return skill.description, skill.body, skill.only_by_name, files


def _load(folder: Path) -> tuple[dict[str, Skill], list[str]]:
    """Return the skills by their names in lower case, and a line on each one that is left out."""
    skills: dict[str, Skill] = {}
    root = folder.resolve()
    problems = []
    if (root / MAIN_FILE).exists():
        problems.append(f"{MAIN_FILE} is left out: it needs a folder of its own")
    at_top = _subfolders(root)
    found = [path for top in at_top for path in _skill_folders(top, MAX_DEPTH)]
    found.sort(key=lambda path: len(path.parts))  # of two with one name, the higher is used
    # A collection has other folders too. In a flat one each is meant as a skill, so say what it lacks.
    is_flat = set(found) <= set(at_top)
    for path in at_top if is_flat else found:
        try:
            skill = _skill(path, root)
            if skills.setdefault(skill.name.casefold(), skill) is not skill:
                raise ToolError(f"the name {skill.name} is taken")
        except (ToolError, OSError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            problems.append(f"{well_formed(path.relative_to(root).as_posix())} is left out: {why}")
    return skills, problems


def _subfolders(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.name[0] not in "._" and path.name != "node_modules")
    return sorted(path for path in visible if os.path.isdir(path))  # noqa: PTH112 (it may be closed to us)


def _skill_folders(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the folder if it is a skill, or else the skills below it. No link is searched through."""
    with suppress(OSError):
        if _main_file(folder):
            yield folder
        elif depth > 1 and not folder.is_symlink():
            for each in _subfolders(folder):
                yield from _skill_folders(each, depth - 1)


def _main_file(folder: Path) -> str:
    return min((file.name for file in folder.iterdir() if file.name.lower() == MAIN_FILE.lower()), default="")


def _skill(path: Path, root: Path) -> Skill:
    folder = path.resolve()
    if not folder.is_relative_to(root):
        raise ToolError("it is a link out of the folder")
    text = _read(folder, _main_file(folder) or MAIN_FILE)
    front = FRONT_MATTER.match(text)
    if not front:
        raise ToolError(f"{MAIN_FILE} must open with a name and a description between two lines of ---")
    fields = _fields(front[1])
    if not fields.get("description"):
        raise ToolError("it has no description")
    name = next(filter(NAME.fullmatch, [fields.get("name", ""), path.name]), "")
    if not name:
        raise ToolError("its name must be up to 64 letters, digits and hyphens")
    only_by_name = fields.get(FOR_PEOPLE, "").lower().startswith(("true", "yes", "on"))
    return Skill(name, fields["description"], folder, text[front.end() :].strip(), only_by_name)


def _fields(front: str) -> dict[str, str]:
    """Read the front matter as YAML, or else line by line: `description: Use when: …` is not valid YAML."""
    fields = None
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        fields = yaml.load(front, yaml.BaseLoader)  # which makes only strings, lists and dicts
    if not (isinstance(fields, dict) and isinstance(fields.get("description"), str)):
        fields = {key: value.strip().strip("\"'") for key, value in FIELD.findall(front)}
    return {key: well_formed(" ".join(text.split())) for key, text in fields.items() if isinstance(text, str)}


def _within(folder: Path, name: str) -> Path | None:
    """Return the file's path, unless it is hidden or its path or a link leads out of the folder."""
    with suppress(OSError, RuntimeError, ValueError):
        path = (folder / name).resolve()
        if not any(part.startswith(".") for part in path.relative_to(folder).parts) and path.is_file():
            return path
    return None


def _read(folder: Path, name: str) -> str:
    path = _within(folder, name)
    if not path:
        raise ToolError(f"there is no file {name} in the skill's folder")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{name} is over {MAX_FILE_BYTES // 10**6} MB")
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeError:
        raise ToolError(f"{name} is not text in UTF-8") from None
    except OSError as error:
        raise ToolError(f"{name} cannot be read: {error.strerror}") from None
    return re.sub(r"\r\n?", "\n", text)


def _files(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for file in sorted(files):
            name = Path(parent, file).relative_to(folder).as_posix()
            if name.lower() != MAIN_FILE.lower() and _within(folder, name):
                yield well_formed(name)


def _instructions(skill: Skill) -> str:
    """Return a skill's text. The names of its files come first, so that they are on the first page."""
    files = list(islice(_files(skill.folder), MAX_FILES + 1))
    if not files:
        return skill.body
    names = ", ".join(files[:MAX_FILES]) + (" and more" if files[MAX_FILES:] else "")
    return f"[Its files, which `file` reads: {names}. Scripts among them cannot be run.]\n\n{skill.body}"


def _menu(skills: Mapping[str, Skill]) -> str:
    """List the skills for the model. The more there are, the shorter their descriptions, down to names."""
    for chars in DESCRIPTION_CHARS:
        menu = "\n".join(_line(skill, chars) for skill in skills.values())
        if len(menu.encode()) <= MENU_BYTES:
            return f"The skills:\n{menu}"
    names = ", ".join(skill.name for skill in skills.values()).encode()
    shown = names if len(names) <= MENU_BYTES else names[:MENU_BYTES].rpartition(b", ")[0]
    return f"Give keywords as `name` to search all {len(skills)} skills. Among them: {shown.decode()}"


def _line(skill: Skill, chars: int) -> str:
    return f"- {skill.name}: {ranking.snippet(skill.description, '', chars)}"


def _nearest(query: str, skills: list[Skill]) -> str:
    hits = ranking.search(query, (f"{skill.name} {skill.description}" for skill in skills), SUGGESTED)
    lines = [_line(skills[number], 250) for number, _ in hits]
    if not lines:
        return "No skill has that name."
    return "\n".join(["No skill has that name. These come nearest:", *lines])


def _is_named(name: str, transcript: Sequence[Entry]) -> bool:
    """Whether $NAME is in people's own words. What they forward or the model dictated is not that."""
    texts = [each.own_words for each in transcript if isinstance(each, Question) and not each.dictated]
    texts += [each.text for each in transcript if isinstance(each, Remark)]
    mention = re.compile(rf"\${re.escape(name)}(?!\.?[a-z0-9_-])")  # Chinese goes on with no space
    return any(mention.search(text.casefold()) for text in texts)


def _use_skill(skills: Mapping[str, Skill]) -> Tool:
    listed = {name: skill for name, skill in skills.items() if not skill.only_by_name}

    @tool(repeatable=True, trust="model")  # the operator's words, as the system prompt is
    def use_skill(context: Context, name: str, file: str = "", start: int = 0) -> Output:
        """Described by the menu."""
        key = name.strip().removeprefix("$").casefold()
        skill = skills.get(key)
        if not skill or (skill.only_by_name and not _is_named(key, context.transcript)):
            raise ToolError(_nearest(name, list(listed.values())))
        text = _read(skill.folder, file) if file else _instructions(skill)
        start = max(start, 0)
        rest = text[start:]
        limit = min(context.room // 2 or MAX_PAGE_TOKENS, MAX_PAGE_TOKENS)
        if window.tokens(rest) <= limit:
            return Output(rest)
        page = rest[: fitting_chars(rest, limit)]
        return Output(page, note=f"[For the rest, call again with start={start + len(page)}.]")

    return replace(use_skill, name=window.SKILL_TOOL, description=f"{PURPOSE} {_menu(listed)}")

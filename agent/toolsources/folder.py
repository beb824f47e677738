"""Tools from a folder of Python files."""

import asyncio
import hashlib
import importlib.util
import sys
import traceback
import uuid
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType

from agent.tool import Tool, in_thread
from agent.toolsources.source import ConfigError, Publish, Source, SourceError, cause

IMPORT_SECONDS = 30.0
PACKAGE = "own_tools_"


class _FromSource(SourceFileLoader):
    """Loads without cached bytecode, which hides an edit in the same second that keeps the size."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(PACKAGE) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FromSource(name, spec.loader.path)
        return spec


def sources(folder: Path) -> list[Source]:
    """Make a source of each Python file whose name does not start with a dot or an underscore."""
    try:
        files = sorted(path for path in folder.iterdir() if path.suffix == ".py" and path.name[0] not in "._")
    except OSError as error:
        raise ConfigError(folder, str(error.strerror)) from None
    # A package of their own lets the files import each other, and keeps a json.py from hiding the real one.
    # A new one each time leaves the tools from an earlier reading with the modules that they had.
    package = ModuleSpec(f"{PACKAGE}{uuid.uuid4().hex[:8]}", None, is_package=True)
    package.submodule_search_locations = [str(folder.resolve())]
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    if _FromSource not in sys.meta_path:
        sys.meta_path.insert(0, _FromSource)
    importlib.invalidate_caches()
    helpers_digest = _digest(sorted([*folder.glob("_*.py"), *folder.glob("_*/**/*.py")]))
    in_order = asyncio.Lock()  # so that a contested name always goes to the same file
    seen: set[int] = set()  # a tool that one file imports from another is offered once

    def source(path: Path) -> Source:
        async def serve(publish: Publish) -> None:
            async with in_order:
                try:
                    async with asyncio.timeout(IMPORT_SECONDS):
                        tools = await in_thread(_load, path, package.name)
                except TimeoutError:
                    raise SourceError(f"it did not load within {IMPORT_SECONDS:g} s") from None
                publish([tool for tool in tools if id(tool) not in seen])
                seen.update(map(id, tools))

        return Source(f"folder:{path.name}", serve, retry=False, version=(_digest([path]), helpers_digest))

    return [source(path) for path in files]


def _digest(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with suppress(OSError):  # loading it will say so
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _load(path: Path, package: str) -> list[Tool]:
    """Import one file and return its tools, or raise SourceError with the line that failed."""
    name = f"{package}.{path.stem.replace('.', '-')}"
    path = path.resolve()
    try:
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, path, loader=_FromSource(name, str(path)))
            assert spec and spec.loader
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    except BaseException as error:
        sys.modules.pop(name, None)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f" (line {lines[-1]})" if lines else ""
        raise SourceError(cause(error) + place) from None
    tools = {id(value): value for value in vars(sys.modules[name]).values() if isinstance(value, Tool)}
    if not tools:
        raise SourceError("it has no @tool function; start a helper file's name with _")
    return list(tools.values())

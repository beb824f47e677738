"""Which paths confined code may read. The import path is no guide: a project's folder is often on it."""

import importlib.metadata
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

OWN_PACKAGE = Path(__file__).parents[2]
LOADER_CACHE = Path("/etc/ld.so.cache")


def readable(environment: ModuleType, extra: Iterable[Path], hidden: Iterable[Path]) -> list[Path]:
    private = _resolved(hidden)
    needed = _resolved(
        [*_standard_library(), *_site_packages(), _source_of(environment), OWN_PACKAGE, *extra]
    )
    found = _resolved([*_packages_elsewhere(), *_shared_objects()])
    roots = {path for path in needed | (found - private) if path.exists()}
    outermost = [root for root in roots if roots.isdisjoint(root.parents)]
    allowed = {part for root in outermost for part in _without(root, private)}
    # A library may itself lie in a hidden folder, as a virtual environment in a project's folder does.
    for root in roots:
        if allowed.isdisjoint([root, *root.parents]):
            allowed.update(_without(root, private))
    return sorted(allowed)


def _resolved(paths: Iterable[Path]) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths}  # `resolve` would raise on a loop of links


def _standard_library() -> Iterator[Path]:
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    yield Path(sysconfig.get_path("stdlib", vars=base))
    yield Path(sysconfig.get_path("platstdlib", vars=base))


def _site_packages() -> set[Path]:
    return set(map(Path, {*site.getsitepackages(), site.getusersitepackages()}.intersection(sys.path)))


def _packages_elsewhere() -> Iterator[Path]:
    site_packages = _site_packages()
    for folder in map(Path, sys.path):
        yield from _linked_from(folder) if folder in site_packages else _installed_in(folder)


def _linked_from(site_packages: Path) -> Iterator[Path]:
    """Landlock goes by where a link leads. Some installers link whole packages, and some each file."""
    yield from filter(Path.is_symlink, site_packages.glob("*"))
    for metadata in site_packages.glob("*.dist-info/METADATA"):
        if metadata.is_symlink():
            yield from _installed_in(metadata.resolve().parent.parent)


def _installed_in(folder: Path) -> Iterator[Path]:
    """What an installer put in a folder that may hold anything else too, as with `pip install --target`."""
    for record in folder.glob("*.dist-info"):
        files = importlib.metadata.Distribution.at(record).files or []
        tops = {file.parts[0] for file in files if not file.is_absolute()}
        # The folder's own modules are compiled into the same cache as the installed ones.
        yield from (folder / top for top in tops - {"..", "__pycache__"})


def _shared_objects() -> Iterator[Path]:
    """An extension that is imported later finds the system's libraries beside those that are loaded now."""
    yield LOADER_CACHE
    for mapping in Path("/proc/self/maps").read_text().splitlines():
        file = Path(mapping.split(maxsplit=5)[-1])
        if file.name.startswith("lib") and ".so" in file.suffixes:
            yield file.parent
    # Where Python brings its own, as under conda.
    yield from Path(sys.base_prefix, "lib").glob("lib*.so*")


def _source_of(module: ModuleType) -> Path:
    file = Path(str(module.__file__))
    return file.parent if file.name == "__init__.py" else file


def _without(root: Path, private: set[Path]) -> Iterator[Path]:
    """Landlock has no exceptions to a rule, so a folder with something private is granted piece by piece."""
    if not any(root in path.parents for path in private):
        yield root
        return
    for child in root.iterdir():
        if child not in private and not child.is_symlink():
            yield from _without(child, private)

"""Which paths confined code may read. The import path is no guide: a project's folder is often on it."""

import importlib.metadata
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

OWN_PACKAGE = Path(__file__).parents[2]
LOADER_CACHE = Path("/etc/ld.so.cache")


def readable(environment: ModuleType, extra: Iterable[Path], hidden: Iterable[Path]) -> list[Path]:
    wanted = [*_python(), *_shared_objects(), _source_of(environment), OWN_PACKAGE, *extra]
    roots = {path.resolve() for path in wanted if path.exists()}
    outermost = [root for root in roots if roots.isdisjoint(root.parents)]
    private = {path.resolve() for path in hidden}
    allowed = {part for root in outermost for part in _without(root, private)}
    # A library may itself lie in a hidden folder, as a virtual environment in a project's folder does.
    for root in roots:
        if allowed.isdisjoint([root, *root.parents]):
            allowed.update(_without(root, private))
    return sorted(allowed)


def _python() -> Iterator[Path]:
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    yield Path(sysconfig.get_path("stdlib", vars=base))
    yield Path(sysconfig.get_path("platstdlib", vars=base))
    site_packages = {*site.getsitepackages(), site.getusersitepackages()}
    for entry in sys.path:
        if entry in site_packages:
            yield Path(entry)
        else:
            yield from _installed_in(Path(entry))


def _installed_in(folder: Path) -> Iterator[Path]:
    """What an installer put in a folder that may hold anything else too, as with `pip install --target`."""
    for record in folder.glob("*.dist-info"):
        files = importlib.metadata.Distribution.at(record).files or []
        tops = {file.parts[0] for file in files if not file.is_absolute()}
        yield from (folder / top for top in tops - {".."})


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

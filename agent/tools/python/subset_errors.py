"""Says when an error of the subset interpreter comes from what it lacks, and not from the code."""

import builtins
import re
from importlib import import_module

MODULES = (
    "math",
    "re",
    "json",
    "datetime",
    "decimal",
    "statistics",
    "random",
    "itertools",
    "collections",
    "csv",
)
# The interpreter's errors are worded as Python's, but do not carry the names as fields.
MISSING = (
    r"'(?P<owner>[\w.]+)' (object )?has no attribute '(?P<name>\w+)'",
    r"cannot import name '(?P<name>\w+)' from '(?P<owner>[\w.]+)'",
    r"name '(?P<name>\w+)' is not defined(?P<owner>)",
)
LACKS = "This interpreter is a subset of Python, and lacks"


def what_it_lacks(error: BaseException) -> str:
    """Returns "" if the code would fail in the same way in Python."""
    if isinstance(error, ModuleNotFoundError):
        return (
            f"{LACKS} that module. It has {', '.join(MODULES)}. "
            "For a chart or a file, use draw_chart or send_file, if you have them."
        )
    if isinstance(error, OSError):
        return f"{LACKS} a disk. rows(name) gives an attached table."
    if isinstance(error, TypeError) and "'list' object is not an iterator" in str(error):
        return f"{LACKS} generators: such an expression gives a list. Put iter() around it."
    for pattern in MISSING:
        if found := re.search(pattern, str(error)):
            return _missing_name(found["owner"], found["name"])
    return ""


def _missing_name(owner: str, name: str) -> str:
    real = _in_python(owner)
    if real is None or not hasattr(real, name):
        return ""
    full_name = f"{owner}.{name}".lstrip(".")
    if isinstance(real, type):
        return (
            f"{LACKS} {full_name} as it is used here. A method cannot be passed as a value, "
            "so call it in a lambda. If it was called, write it another way."
        )
    return f"{LACKS} {full_name}. Write it another way."


def _in_python(owner: str) -> object | None:
    """Returns the module or type that Python knows by this name. It imports none but `MODULES`."""
    module, _, name = owner.partition(".")
    if module in MODULES:
        return getattr(import_module(module), name, None) if name else import_module(module)
    if not owner:
        return builtins
    homes = [builtins, *map(import_module, MODULES)]
    return next((getattr(home, owner) for home in homes if hasattr(home, owner)), None)

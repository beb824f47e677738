"""What the model is told of run_python. Every request pays for it."""

import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from agent.tools.python.subset_errors import MODULES

LIBRARIES = (
    "pandas", "numpy", "scipy", "matplotlib", "seaborn", "openpyxl", "python-docx", "python-pptx", "pypdf",
    "reportlab",
)  # fmt: skip
_SUBSET_LIMITS = f"Has only {', '.join(MODULES)}. No disk, network, pandas, yield, del or state."
SUBSET = (
    f"Run Python; gives prints and the last expression. For dates, text, data and loops. {_SUBSET_LIMITS}"
)
FELL_BACK = (
    f"[Despite its description, run_python is only a subset of Python on this machine. {_SUBSET_LIMITS} "
    "rows(name) gives an attached table.]"
)


@cache
def native() -> str:
    return (
        f"Run Python {sys.version_info.major}.{sys.version_info.minor}; "
        "gives prints and the last expression. For dates, text, data, documents. "
        f"Has {', '.join(installed())}. "
        "The chat's files are in the current folder. Files saved there and plt.show() are sent; "
        "work/ lasts, unsent. Fonts just work. No network or state."
    )


def installed() -> list[str]:
    """Names each library with its version, and imports none of them."""
    found = []
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            major_and_minor = version(name).split(".")[:2]
            found.append(f"{name} {'.'.join(major_and_minor)}")
    return found

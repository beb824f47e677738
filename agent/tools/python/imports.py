"""Whether code may open a file without Python's knowledge, so that it cannot be fetched on demand."""

import ast
import sys

from agent.text.literals import FAULTS

# These open files through Python. Any other library may do so from C, as lxml does.
OPEN_THROUGH_PYTHON = (sys.stdlib_module_names - {"sqlite3", "dbm", "shelve", "ctypes"}) | {
    "pandas", "numpy", "scipy", "matplotlib", "mpl_toolkits", "seaborn", "PIL", "openpyxl", "xlsxwriter",
    "docx", "pptx", "pypdf", "reportlab", "dateutil",
}  # fmt: skip


def may_open_unheard(code: str) -> bool:
    try:
        tree = ast.parse(code)
    except FAULTS:  # it will not run
        return False
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules.append(node.module or "")
    return any(module.partition(".")[0] not in OPEN_THROUGH_PYTHON for module in modules)

"""Whether a spreadsheet formula keeps to its own workbook."""

import re
from importlib.resources import files

# Functions that only compute. HYPERLINK is one, since it waits for a click.
INERT_FUNCTIONS = frozenset(files("agent.outgoing").joinpath("inert_functions.txt").read_text().split())
# Files spell newer functions with a prefix, which a person never sees.
PREFIX = re.compile(r"_xl(fn|ws|pm|eta)\.|\b(com\.microsoft|org\.openoffice|legacy)\.", re.IGNORECASE)
TOKEN = re.compile(
    r"""(?P<text> "(?:[^"]|"")*+" )
    | (?P<sheet> '(?:[^']|'')*+' )
    | (?P<other_book> \[ [^\[\]]*+ \] (?= [\w!'] ) | \[' [^']*+ '\# | \.(?:xl\w+|ods|csv)! | \| )
    | \[ (?: [^\[\]'"()] | '[\[\]\#'@] | \( (?: [^\[\]'"()] | '[\#@] )*+ \) )*+ \]  # a table's column
    | (?P<function> _xleta\.[\w.]++ | \w++ (?:\.\w++)*+ (?= \s*+ \( ) )  # the first is passed to another
    | \w++""",
    re.VERBOSE | re.IGNORECASE,
)
ESCAPE = re.compile(r"_x([\da-fA-F]{4})_")  # an xlsx file may spell any character so
PATH = re.compile(r"[\[\]/\\]")  # no sheet's name may hold these
ADDRESS = re.compile(r"://|\\\\")
LOCAL_NAME = re.compile(r"_xlpm\.([\w.]+)", re.IGNORECASE)


def reach_of(formula: str) -> str:
    """Says how it may reach outside, and is empty if it cannot."""
    formula = ESCAPE.sub(lambda found: chr(int(found[1], 16)), formula)
    tokens = list(TOKEN.finditer(formula))
    called = set()
    for token in tokens:
        if token["other_book"] or PATH.search(token["sheet"] or ""):
            return "refers to another file or program"
        if token["function"] and not LOCAL_NAME.fullmatch(token["function"]):
            called.add(PREFIX.sub("", token["function"]).upper())
    if unknown := called - INERT_FUNCTIONS:
        return f"calls {min(unknown)[:40]}, which is not among the functions known only to compute"
    if "INDIRECT" in called and any(ADDRESS.search(token["text"] or "") for token in tokens):
        return "refers to another file or program"
    return ""

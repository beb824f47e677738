"""What ruff cannot check of the source's style."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SEQUENCES = (ast.List, ast.Tuple, ast.JoinedStr)
CONDITIONS = (ast.Compare, ast.BoolOp)


def is_sequence(node):
    return isinstance(node, SEQUENCES) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def is_condition(node):
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in ("bool", "any", "all", "isinstance")
    return isinstance(node, CONDITIONS) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def packed_lines(source):
    """Where something is multiplied by a condition, or one statement gives three names a value each."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.BinOp(left, ast.Mult(), right) if is_sequence(left) and is_condition(right):
                yield node.lineno
            case ast.Assign([ast.Tuple()], ast.Tuple(values)) if len(values) > 2:
                yield node.lineno


@pytest.mark.parametrize("line", ["[a] * bool(b)", "'s' * (n > 1)", "f'{a}' * (not b)", "a, b, c = 1, 2, 3"])
def test_a_packed_line_is_found(line):
    assert list(packed_lines(line)) == [1]


def test_the_source_has_no_packed_line():
    files = [path for package in ("agent", "bot") for path in (ROOT / package).rglob("*.py")]
    found = [f"{path}:{line}" for path in files for line in packed_lines(path.read_text("utf-8"))]
    assert files and found == []

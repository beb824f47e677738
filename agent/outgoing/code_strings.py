"""The strings that a piece of Python spells out."""

import ast
import re
from collections.abc import Iterable, Iterator

from agent.text.literals import FAULTS

HOLE = "\0"  # stands for what is worked out as the code runs
PLACEHOLDER = re.compile(r"\{\w*(:[^{}]*)?\}|%(\(\w+\))?[sdif]")


def strings_of(sources: Iterable[str]) -> list[str]:
    """An f-string or a sum of strings comes as one string with holes."""
    strings: list[str] = []
    for source in sources:
        try:
            strings += _strings(ast.parse(source))
        except FAULTS:  # it never ran
            continue
    return list(dict.fromkeys(strings))


def with_holes(string: str) -> str:
    """Takes it for a template of `format` or of the % operator."""
    return PLACEHOLDER.sub(HOLE, string)


def _strings(node: ast.AST) -> Iterator[str]:
    match node:
        # As in cell == "=", "=" * 40 and cell.startswith("="), which write no cell.
        case ast.Compare() | ast.BinOp(op=ast.Mult(), left=ast.Constant()):
            return
        case ast.Call(func=ast.Attribute(attr="startswith" | "contains" | "split" | "strip" | "lstrip")):
            assert isinstance(node.func, ast.Attribute)
            yield from _strings(node.func.value)
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr() | ast.BinOp(op=ast.Add()):
            pieces = list(_pieces(node))
            yield "".join(piece if isinstance(piece, str) else HOLE for piece in pieces)
            for piece in pieces:
                if not isinstance(piece, str):
                    yield from _strings(piece)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child)


def _pieces(node: ast.AST) -> Iterator[str | ast.AST]:
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=values):
            for value in values:
                yield from _pieces(value)
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            yield from _pieces(left)
            yield from _pieces(right)
        case _:
            yield node

"""Exact arithmetic on fractions, by walking an expression's syntax tree. Nothing is ever executed."""

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from agent.tool import FormExample, ToolError, Use, tool
from agent.tools.notation import to_python

MAX_CHARS = 1_000
MAX_DIGITS = 3_000
LIMIT = 10**MAX_DIGITS
SHOWN = decimal.Context(prec=15)
PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459230781640628")
EXAMPLES = [
    FormExample(
        "What is 48 cubed * 362?",
        [
            Use(
                "This is about arithmetic, so I need the exact result.",
                "calculator",
                {"expression": "48^3*362"},
                "40034304",
            )
        ],
        "The result is 40034304.",
    ),
    FormExample(
        "Ann has 12 pens. Bo has twice as many, but he loses 5. How many do they have together?",
        [
            Use(
                "This is about arithmetic. Let's go step by step.\n"
                "Bo has twice as many as Ann, so he has 2*12=24.\nHe loses 5, so he keeps 24-5=19.\n"
                "Together they have 12+19.",
                "calculator",
                {"expression": "12+19"},
                "31",
            )
        ],
        "They have 31 pens.",
    ),
]


@tool(repeatable=True, reach="nothing", trust="model", examples=EXAMPLES)
def calculator(expression: str) -> str:
    """Exact arithmetic, for any calculation. Has + - * / ^ %, sqrt, ln, log10, sin (radians), round,
    factorial, pi etc."""
    if len(expression) > MAX_CHARS:
        raise ToolError(f"The expression is over {MAX_CHARS} characters. Split it, or use run_python.")
    try:
        return _each_reading(to_python(expression))
    except (SyntaxError, TypeError, RecursionError):
        raise ToolError(
            "That is not an expression that I can read. Put an operator such as * or / between numbers, use "
            "a point for decimals, and leave out words and units."
        ) from None
    except ZeroDivisionError:
        raise ToolError("Division by zero has no result.") from None
    except (OverflowError, decimal.Overflow, decimal.Underflow):
        raise ToolError(f"That needs a number of over {MAX_DIGITS} digits, which is too large.") from None
    except (ValueError, ArithmeticError):
        raise ToolError("That has no real result: a function got a value outside its domain.") from None


def _each_reading(source: str) -> str:
    """log(x) is to base 10 on a calculator and to base e in Python, so where that matters both are given."""
    tree = ast.parse(source, mode="eval").body
    functions = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call) and len(node.args) == 1)
    logs = [function for function in functions if isinstance(function, ast.Name) and function.id == "log"]
    if not logs:
        return _calculate(tree, source)
    results = []
    for meaning in ("log10", "ln"):
        for log in logs:
            log.id = meaning
        results.append(_calculate(tree, source))
    common, natural = results
    return common if common == natural else f"{common} if log is base 10; {natural} if log is natural (ln)"


def _calculate(tree: ast.expr, source: str) -> str:
    value, rounded = _evaluate(tree, source, digits=30, skew=1)
    if not rounded:
        return _exactly(value)
    # Rounding errors can grow. Only digits that survive a finer pass, skewed the other way, are sure.
    finer, _ = _evaluate(tree, source, digits=50, skew=-1)
    if abs(finer) < min(abs(value) / 10**15, Fraction(1, 10**35)):
        return "0 (rounded)"
    if abs(finer - value) * 10**SHOWN.prec > abs(finer):
        raise ToolError("That is undefined, or too sensitive to rounding for a sure result.")
    return f"{_digits(finer)} (rounded)"


def _exactly(value: Fraction) -> str:
    if value.denominator == 1:
        return str(value)
    if 10**40 % value.denominator == 0:
        return f"{decimal.Context(prec=MAX_DIGITS + 40).divide(value.numerator, value.denominator):f}"
    short = max(abs(value.numerator), value.denominator) < 10**12
    return f"{_digits(value)} (rounded{f'; exactly {value}' if short else ''})"


def _digits(value: Fraction) -> str:
    number = SHOWN.divide(value.numerator, value.denominator).normalize(SHOWN)
    return f"{number:f}" if -10 < number.adjusted() < SHOWN.prec else f"{number:e}"


def _evaluate(tree: ast.expr, source: str, digits: int, skew: int) -> tuple[Fraction, bool]:
    """The value, and whether any step had to round. Such a step is made to err by a known amount."""
    rounded = False

    def real(function: Callable[..., Decimal], *values: Fraction) -> Fraction:
        nonlocal rounded
        with decimal.localcontext(decimal.Context(digits + 5, Emin=-MAX_DIGITS, Emax=MAX_DIGITS)) as context:
            context.traps[decimal.Underflow] = True
            result = function(*(Decimal(v.numerator) / v.denominator for v in values))
            if not result.is_finite():
                raise ValueError
            if not context.flags[decimal.Inexact]:
                return Fraction(result)
            rounded = True
            return Fraction(result * (1 + Decimal(skew).scaleb(-digits)))

    def power(base: Fraction, exponent: Fraction) -> Fraction:
        size = math.log10(max(abs(base.numerator), base.denominator))
        if exponent.denominator == 1 and (not size or abs(exponent) <= MAX_DIGITS / size):
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2:
            return power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        return real(operator.pow, base, exponent)

    def log(value: Fraction, base: Fraction) -> Fraction:
        if base.denominator == 1 and base > 1:  # so that ceil(log2(1024)) is sure
            whole = round((math.log(value.numerator) - math.log(value.denominator)) / math.log(int(base)))
            if base**whole == value:
                return Fraction(whole)
        return real(lambda x, b: x.ln() / b.ln(), value, base)

    def walk(node: ast.expr) -> Fraction:
        value = Fraction(step(node))
        if abs(value) >= LIMIT:
            raise OverflowError
        return value if value.denominator < LIMIT else real(operator.pos, value)

    def step(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=bool()):
                raise TypeError
            case ast.Constant(value=int(number)):
                return number
            case ast.Constant(value=float()):
                literal = Decimal(source[node.col_offset : node.end_col_offset])
                if abs(literal.adjusted()) > MAX_DIGITS:
                    raise OverflowError
                return literal
            case ast.Name(id=name) if name in CONSTANTS:
                return real(CONSTANTS[name])
            case ast.Name():
                raise ToolError("A word has no value here. Look its number up first, with another tool.")
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return -walk(node.operand) if isinstance(node.op, ast.USub) else walk(node.operand)
            case ast.BinOp(op=ast.Pow()):
                return power(walk(node.left), walk(node.right))
            case ast.BinOp() if type(node.op) in OPERATORS:
                _check_percentages(node)
                return OPERATORS[type(node.op)](walk(node.left), walk(node.right))
            case ast.Call(func=ast.Name(id=name), args=[ast.List(elts=args)] | args, keywords=[]):
                values = [walk(argument) for argument in args]
                if name in REAL:
                    return real(REAL[name], *values)
                if name not in exact:
                    raise ToolError(f"There is no function {name}. There are: {', '.join(exact | REAL)}.")
                return exact[name](*values)
        raise TypeError

    exact: dict[str, Callable[..., Any]] = EXACT | {
        "pow": power,
        "cbrt": lambda x: power(x, Fraction(1, 3)),
        "log": log,
        "log2": lambda x: log(x, Fraction(2)),
    }
    return walk(tree), rounded


def _check_percentages(node: ast.BinOp) -> None:
    left, right = (
        isinstance(side, ast.Call) and getattr(side.func, "id", "") == "percent"
        for side in (node.left, node.right)
    )
    if isinstance(node.op, ast.Add | ast.Sub) and right and not left and ast.unparse(node.left) != "1":
        raise ToolError("Say what the percentage is of, as in 80 * (1 + 15%) or 80 + 15% of 80.")
    if isinstance(node.op, ast.MatMult) and not (left or re.fullmatch(r"\d+ / \d+", ast.unparse(node.left))):
        raise ToolError("Put brackets around the share and what it is of, as in 2 * (15% of 80).")


def _whole(function: Callable[..., int], limit: int = LIMIT) -> Callable[..., int]:
    """A function of integers, the last of which sets its cost."""

    def checked(*values: Fraction) -> int:
        if not values or any(value.denominator != 1 for value in values):
            raise ValueError
        if values[-1] > limit or (limit < LIMIT and values[-1] * int(values[0]).bit_length() > 12 * limit):
            raise OverflowError
        return function(*map(int, values))

    return checked


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school and in spreadsheets."""
    if abs(places) > MAX_DIGITS or places.denominator != 1:
        raise ValueError
    scale = Fraction(10) ** int(places)
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


def _sin(x: Decimal) -> Decimal:
    total = term = x = x.remainder_near(2 * PI)
    n = 1
    while total + (term := -term * x * x / (n + 1) / (n + 2)) != total:
        total, n = total + term, n + 2
    return total


def _cos(x: Decimal) -> Decimal:
    return _sin(PI / 2 - x)


def _angle(y: Decimal, x: Decimal) -> Decimal:
    angle = Decimal(math.atan2(y, x))  # right to 16 digits; one step of this correction triples them
    sin, cos = _sin(angle), _cos(angle)
    return angle + (y * cos - x * sin) / (x * cos + y * sin)


OPERATORS: dict[type, Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.MatMult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
}  # fmt: skip
CONSTANTS: dict[str, Callable[[], Decimal]] = {"pi": lambda: +PI, "e": Decimal(1).exp, "tau": lambda: 2 * PI}
EXACT: dict[str, Callable[..., Any]] = {
    "abs": abs, "round": _round, "floor": math.floor, "ceil": math.ceil, "percent": lambda x: x / 100,
    "min": lambda *xs: min(xs), "max": lambda *xs: max(xs), "sum": lambda *xs: sum(xs),
    "mean": lambda *xs: sum(xs) / len(xs), "gcd": _whole(math.gcd), "lcm": _whole(math.lcm),
    "factorial": _whole(math.factorial, 1_200), "comb": _whole(math.comb, 5_000),
    "perm": _whole(lambda n, k: math.perm(n, k), 1_200),
}  # fmt: skip
REAL: dict[str, Callable[..., Decimal]] = {
    "sqrt": lambda x: x.sqrt(), "exp": lambda x: x.exp(), "ln": lambda x: x.ln(),
    "sin": _sin, "cos": _cos, "tan": lambda x: _sin(x) / _cos(x), "atan": lambda x: _angle(x, Decimal(1)),
    "asin": lambda x: _angle(x, (1 - x * x).sqrt()), "acos": lambda x: _angle((1 - x * x).sqrt(), x),
    "log10": lambda x: x.log10(), "radians": lambda x: x * PI / 180, "degrees": lambda x: x * 180 / PI,
}  # fmt: skip

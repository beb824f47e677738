"""The calculator does exact arithmetic on fractions.

It rewrites an expression in Python's syntax and walks the syntax tree, so nothing is ever executed.
"""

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

MAX_CHARS = 1_000
MAX_DIGITS = 3_000
TOO_LARGE = 10**MAX_DIGITS
SHOWN_DIGITS = decimal.Context(prec=15)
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


FULL_WIDTH_FORMS = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
SYMBOLS = FULL_WIDTH_FORMS | str.maketrans(
    {"×": "*", "·": "*", "⋅": "*", "÷": "/", "−": "-", "–": "-", "π": "pi"}
)
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
CURRENCY = re.compile("[$€£¥₹₽₩￥]")
NUMBER = r"(?<![\w.])(\d+\.?\d*|\.\d+)"
THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(,\d{3})+(?!,?\d)")
# Within a call that takes several arguments, any comma may part two of them.
COMMA_IN_CALL = re.compile(r"\b(min|max|sum|mean|gcd|lcm|comb|perm|pow|log|round) ?\(.*\d,\d{3}(?!\d)")
# Patterns and their replacements, applied in order. "of" becomes @, so that it can be told from * later.
REWRITES = [
    (r"^= ?| ?= ?\??$|\bmath\.", ""),
    (r"\^", "**"),
    (r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda match: f"**({match[0].translate(SUPERSCRIPTS)})"),
    (r"(?<=[\d)%])(?<!\b0)x(?=[\d(])| x ", "*"),
    (NUMBER + r" ?%(?= ?($|[*/),]|of\b)| [+-] )", r"percent(\1)"),
    (r"\bof\b", "@"),
    (NUMBER + "!", r"factorial(\1)"),
    (r"(\b(?:sin|cos|tan) ?\()(-?[\d.]+) ?(?:°|deg|degrees)\)", r"\1radians(\2))"),
    ("√ ?" + NUMBER, r"sqrt(\1)"),
    ("√", "sqrt"),
]


@tool(repeatable=True, reach="nothing", trust="model", examples=EXAMPLES)
def calculator(expression: str) -> str:
    """Exact arithmetic, for any calculation. Has + - * / ^ %, sqrt, ln, log10, sin (radians), round,
    factorial, pi etc."""
    if len(expression) > MAX_CHARS:
        raise ToolError(f"The expression is over {MAX_CHARS} characters. Split it, or use run_python.")
    try:
        return _with_both_logs(_to_python(expression))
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


def _with_both_logs(source: str) -> str:
    """Gives both results where it matters whether log(x) is to base 10 or to base e."""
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
    evaluator = _Evaluator(source, digits=30, skew=1)
    value = evaluator.evaluate(tree)
    if not evaluator.rounded:
        return _format_exact(value)
    # Rounding errors can grow. Only digits that survive a finer pass, skewed the other way, are sure.
    finer = _Evaluator(source, digits=50, skew=-1).evaluate(tree)
    if abs(finer) < min(abs(value) / 10**15, Fraction(1, 10**35)):
        return "0 (rounded)"
    if abs(finer - value) * 10**SHOWN_DIGITS.prec > abs(finer):
        raise ToolError("That is undefined, or too sensitive to rounding for a sure result.")
    return f"{_format_digits(finer)} (rounded)"


def _format_exact(value: Fraction) -> str:
    if value.denominator == 1:
        return str(value)
    if 10**40 % value.denominator == 0:
        return f"{decimal.Context(prec=MAX_DIGITS + 40).divide(value.numerator, value.denominator):f}"
    if max(abs(value.numerator), value.denominator) < 10**12:
        return f"{_format_digits(value)} (rounded; exactly {value})"
    return f"{_format_digits(value)} (rounded)"


def _format_digits(value: Fraction) -> str:
    number = SHOWN_DIGITS.divide(value.numerator, value.denominator).normalize(SHOWN_DIGITS)
    return f"{number:f}" if -10 < number.adjusted() < SHOWN_DIGITS.prec else f"{number:e}"


class _Evaluator:
    """Computes the value of a syntax tree, exactly where it can.

    A step that has to round keeps `digits` digits, errs on purpose in the direction of `skew`, and sets
    `rounded`.
    """

    def __init__(self, source: str, digits: int, skew: int) -> None:
        self.rounded = False
        self._source = source
        self._digits = digits
        self._skew = skew

    def evaluate(self, node: ast.expr) -> Fraction:
        value = Fraction(self._value_of(node))
        if abs(value) >= TOO_LARGE:
            raise OverflowError
        if value.denominator >= TOO_LARGE:
            return self._in_decimals(operator.pos, value)
        return value

    def _value_of(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=bool()):
                raise TypeError
            case ast.Constant(value=int(number)):
                return number
            case ast.Constant(value=float()):
                literal = Decimal(self._source[node.col_offset : node.end_col_offset])
                if abs(literal.adjusted()) > MAX_DIGITS:
                    raise OverflowError
                return literal
            case ast.Name(id=name) if name in CONSTANTS:
                return self._in_decimals(CONSTANTS[name])
            case ast.Name():
                raise ToolError("A word has no value here. Look its number up first, with another tool.")
            case ast.UnaryOp(op=ast.USub()):
                return -self.evaluate(node.operand)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.evaluate(node.operand)
            case ast.BinOp(op=ast.Pow()):
                return self._power(self.evaluate(node.left), self.evaluate(node.right))
            case ast.BinOp() if type(node.op) in OPERATORS:
                _check_percentages(node)
                return OPERATORS[type(node.op)](self.evaluate(node.left), self.evaluate(node.right))
            case ast.Call(func=ast.Name(id=name), args=[ast.List(elts=args)] | args, keywords=[]):
                return self._call(name, [self.evaluate(argument) for argument in args])
        raise TypeError

    def _call(self, name: str, values: list[Fraction]) -> Any:
        if name in ROUNDING_FUNCTIONS:
            return self._in_decimals(ROUNDING_FUNCTIONS[name], *values)
        functions: dict[str, Callable[..., Any]] = EXACT_FUNCTIONS | {
            "pow": self._power,
            "cbrt": lambda x: self._power(x, Fraction(1, 3)),
            "log": self._log,
            "log2": lambda x: self._log(x, Fraction(2)),
        }
        if name not in functions:
            known = ", ".join(functions | ROUNDING_FUNCTIONS)
            raise ToolError(f"There is no function {name}. There are: {known}.")
        return functions[name](*values)

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        base_digits = math.log10(max(abs(base.numerator), base.denominator))
        if exponent.denominator == 1 and (not base_digits or abs(exponent) <= MAX_DIGITS / base_digits):
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is real
            magnitude = self._power(-base, exponent)
            return -magnitude if exponent.numerator % 2 else magnitude
        return self._in_decimals(operator.pow, base, exponent)

    def _log(self, value: Fraction, base: Fraction) -> Fraction:
        if base.denominator == 1 and base > 1:  # so that ceil(log2(1024)) is sure
            nearest = round((math.log(value.numerator) - math.log(value.denominator)) / math.log(int(base)))
            if base**nearest == value:
                return Fraction(nearest)
        return self._in_decimals(lambda x, b: x.ln() / b.ln(), value, base)

    def _in_decimals(self, function: Callable[..., Decimal], *values: Fraction) -> Fraction:
        precision = decimal.Context(self._digits + 5, Emin=-MAX_DIGITS, Emax=MAX_DIGITS)
        with decimal.localcontext(precision) as context:
            context.traps[decimal.Underflow] = True
            result = function(*(Decimal(value.numerator) / value.denominator for value in values))
            if not result.is_finite():
                raise ValueError
            if not context.flags[decimal.Inexact]:
                return Fraction(result)
            self.rounded = True
            return Fraction(result * (1 + Decimal(self._skew).scaleb(-self._digits)))


def _check_percentages(node: ast.BinOp) -> None:
    """Refuses a percentage that does not say what it is a share of."""
    if _is_percentage(node.left):
        return
    if (
        isinstance(node.op, ast.Add | ast.Sub)
        and _is_percentage(node.right)
        and ast.unparse(node.left) != "1"
    ):
        raise ToolError("Say what the percentage is of, as in 80 * (1 + 15%) or 80 + 15% of 80.")
    if isinstance(node.op, ast.MatMult) and not re.fullmatch(r"\d+ / \d+", ast.unparse(node.left)):
        raise ToolError("Put brackets around the share and what it is of, as in 2 * (15% of 80).")


def _is_percentage(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "percent"


def _of_integers(function: Callable[..., int], limit: int = TOO_LARGE) -> Callable[..., int]:
    """Wraps a function that takes only integers. `limit` bounds its last argument, which sets its cost."""

    def checked(*values: Fraction) -> int:
        if not values or any(value.denominator != 1 for value in values):
            raise ValueError
        if values[-1] > limit:
            raise OverflowError
        if (
            limit < TOO_LARGE and values[-1] * int(values[0]).bit_length() > 12 * limit
        ):  # as in comb(10^99, 999)
            raise OverflowError
        return function(*map(int, values))

    return checked


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school and in spreadsheets."""
    if abs(places) > MAX_DIGITS or places.denominator != 1:
        raise ValueError
    scale = Fraction(10) ** int(places)
    magnitude = math.floor(abs(value) * scale + Fraction(1, 2)) / scale
    return -magnitude if value < 0 else magnitude


def _sin(x: Decimal) -> Decimal:
    """Sums the Taylor series until a further term changes nothing."""
    x = x.remainder_near(2 * PI)
    total = term = x
    power = 1
    while True:
        term = -term * x * x / (power + 1) / (power + 2)
        if total + term == total:
            return total
        total += term
        power += 2


def _cos(x: Decimal) -> Decimal:
    return _sin(PI / 2 - x)


def _angle(y: Decimal, x: Decimal) -> Decimal:
    """Computes atan2, which `decimal` lacks."""
    angle = Decimal(math.atan2(y, x))  # right to 16 digits; one step of this correction triples them
    sin = _sin(angle)
    cos = _cos(angle)
    return angle + (y * cos - x * sin) / (x * cos + y * sin)


OPERATORS: dict[type, Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.MatMult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
}  # fmt: skip
CONSTANTS: dict[str, Callable[[], Decimal]] = {"pi": lambda: +PI, "e": Decimal(1).exp, "tau": lambda: 2 * PI}
EXACT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs, "round": _round, "floor": math.floor, "ceil": math.ceil, "percent": lambda x: x / 100,
    "min": lambda *xs: min(xs), "max": lambda *xs: max(xs), "sum": lambda *xs: sum(xs),
    "mean": lambda *xs: sum(xs) / len(xs), "gcd": _of_integers(math.gcd), "lcm": _of_integers(math.lcm),
    "factorial": _of_integers(math.factorial, 1_200), "comb": _of_integers(math.comb, 5_000),
    "perm": _of_integers(lambda n, k: math.perm(n, k), 1_200),
}  # fmt: skip
ROUNDING_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "sqrt": lambda x: x.sqrt(), "exp": lambda x: x.exp(), "ln": lambda x: x.ln(),
    "sin": _sin, "cos": _cos, "tan": lambda x: _sin(x) / _cos(x), "atan": lambda x: _angle(x, Decimal(1)),
    "asin": lambda x: _angle(x, (1 - x * x).sqrt()), "acos": lambda x: _angle((1 - x * x).sqrt(), x),
    "log10": lambda x: x.log10(), "radians": lambda x: x * PI / 180, "degrees": lambda x: x * 180 / PI,
}  # fmt: skip


def _to_python(expression: str) -> str:
    """Rewrites arithmetic as people type it in Python's syntax. What could mean two things is refused."""
    text = expression.translate(SYMBOLS).lower()
    if len(set(CURRENCY.findall(text))) > 1:
        raise ToolError("The amounts are in different currencies. Convert them to one first.")
    text = CURRENCY.sub(" ", text).strip()
    if "\n" in text:
        raise ToolError("Give one expression, on one line.")
    text = " ".join(text.split())
    if COMMA_IN_CALL.search(text):
        raise ToolError("A comma is ambiguous. Drop thousands commas, and put a space between arguments.")
    text = THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    if re.search(r"\S%[ +-]", text):
        raise ToolError("That % is ambiguous. Write 15% of 80 for a percentage, or 15 % 4 for a remainder.")
    if "#" in text or not text.isascii():
        raise SyntaxError
    return re.sub(r"\bmod\b", " % ", text)

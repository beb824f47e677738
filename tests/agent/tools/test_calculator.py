import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent import Context, ToolError
from agent.tools.calculator import calculator


async def calculate(expression):
    return await calculator.run({"expression": expression}, Context())


RIGHT = {
    "90417 * 2683": "242588811",
    "0.1 + 0.2": "0.3",
    "2^100": str(2**100),
    "factorial(1000)": str(math.factorial(1000)),
    "12345678901234567890.25 + 1e-3": "12345678901234567890.251",
    "1/3": "0.333333333333333 (rounded; exactly 1/3)",
    "1/3 * 3": "1",
    "-2^2 + 2^3^2": "508",
    "6 × 7 ÷ 2 − 1": "20",
    "3 x 4x5": "60",
    "0x10": "16",
    "（１＋２）＊３": "9",
    "5² + 2⁻¹": "25.5",
    "$1,234.50 * 2 =": "2469",
    "sqrt(1,000,000)": "1000",
    "15% of 80": "12",
    "80 * (1 + 15%)": "92",
    "80 - 15% of 80": "68",
    "15% + 5%": "0.2",
    "1/3 of 90": "30",
    "10 % 4 + 10%4 + 10 mod 4": "6",
    "10 % -3": "-2",
    "5! + √16": "124",
    "round(2.5) + round(2.675, 2)": "5.68",
    "max(1, 234) + sum([1,2,3]) + gcd(12,18)": "246",
    "comb(52, 5)": "2598960",
    "ceil(log2(1024)) + log(125, 5) + log10(1000)": "16",
    "log(100)": "2 if log is base 10; 4.60517018598809 (rounded) if log is natural (ln)",
    "log(8) / log(2)": "3 (rounded)",
    "math.sqrt(2)": "1.4142135623731 (rounded)",
    "sqrt(2)^2": "2 (rounded)",
    "(-8)^(1/3)": "-2 (rounded)",
    "sin(pi)": "0 (rounded)",
    "sin(30°)": "0.5 (rounded)",
    "degrees(acos(-1))": "180 (rounded)",
    "exp(-200)": "1.38389652673674e-87 (rounded)",
    "sqrt(10^12 + 1) - 10^6": "0.000000499999999999875 (rounded)",
    "1.0001^100000": "22015.4560485522 (rounded)",
}
REFUSED = {
    "too large": [
        "9**9**9", "factorial(10^9)", "99999!", "1e999999999", "10^2999 * 10^2999", "comb(10^900, 4000)",
        "exp(10^9)", "0.5^(10^12)", "perm(10^9, 10^8)",
    ],
    "can read": [
        "", "1,5 + 2", "1.000,50", "12,34,567", "0,125 * 8", "2(3)", "5 km", "5!!", "1½", "5 # 3", "1 000",
        "30° - 25°", "2 + 2 = 5", "'a' * 3", "(1).real", "2j", "sqrt(1, 2)", "-" * 999 + "x",
    ],
    "Look its number up": ["True + 1", "pulleys * 864"],
    "ambiguous": ["max(1,234)", "round(1,234.5)", "15% 80", "10%-3", "20% off 80"],
    "percentage is of": ["80 + 15%"],
    "brackets": ["20 / 50% of 80"],
    "currencies": ["$5 + €3"],
    "one line": ["5\n-3"],
    "zero": ["1/0", "5 % 0", "0^-1"],
    "no real result": ["sqrt(-1)", "ln(0)", "factorial(2.5)", "asin(2)", "(-4)^0.5"],
    "sure result": ["tan(pi/2)", "(sqrt(10^200 + 1) - 10^100) * 10^100", "floor(sqrt(2)^2)"],
    "no function": ["open(1)"],
    "over 1000 characters": ["1+" * 500 + "1"],
}  # fmt: skip


@pytest.mark.parametrize("expression", RIGHT)
async def test_right_result(expression):
    assert await calculate(expression) == RIGHT[expression]


@pytest.mark.parametrize(("cause", "expression"), [(c, e) for c, each in REFUSED.items() for e in each])
async def test_clear_error(cause, expression):
    with pytest.raises(ToolError, match=cause):
        await calculate(expression)


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "asin", "acos", "atan", "exp"])
@pytest.mark.parametrize("x", [-0.9, 0, 0.001, 0.5, 1])
async def test_functions_agree_with_the_math_module(name, x):
    result = await calculate(f"{name}({x})")
    assert float(result.split()[0]) == pytest.approx(getattr(math, name)(x), rel=1e-13)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.decimals(0, 10**9, places=2), min_size=1, max_size=20))
async def test_sums_of_money_are_exact(amounts):
    assert Fraction(await calculate(" + ".join(f"${amount:,}" for amount in amounts))) == sum(amounts)

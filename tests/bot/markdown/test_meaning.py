"""An answer means on the screen what the model meant: its signs, bars, tags, escapes and formulas."""

import pytest

from bot.markdown.plain import render
from bot.markdown.text import Text
from tests.bot.markdown.answers import screen, styled


@pytest.mark.parametrize(
    "text",
    [
        "Profit:\n  100\n-  30\n-----\n   70",
        "Sum:\n\n    100\n  -  30\n  -----\n     70",
        "  12\n*  3\n----\n  36",
        "Revenue 100\n- Costs 30\n= Profit 70",
        "y = 2a\n- 3b\n+ c",
        "The change:\n- 30 euros",
        "+ fast\n- costly",
        "Pros\n+ fast\n\nCons\n- costly\n- loud",
        "a + b\n> c",
        "> 5 is large\n> $100 is dear",
        "# of items: 3",
        "* * * * * backup\n* 5 * * *",
        "It costs $5*\n\n* before tax",
        "$HOME/$USER, $PATH:$HOME, ${A}_${B}, $(pwd)/$x, $a$b, $? and $#, echo $a $b, $x=$y",
        "$5-$10, $5/$10, 5$ or 6$, $ 5 or $ 6, ($) and ($), $1,000–$2,000, 5 $ - 10 $, 从$5到$10",
        "$$ and $$$, $$ (cheap) to $$ more",
        "List<int>, a<b and c>d, Map<K,V>, Box<u>, AT&T; between <b> and </b>, the <br> tag",
        r"¯\_(ツ)_/¯ ^\$[0-9]+\.$ C:\temp\$x",
        r"$\unknown{a}_b *c* \_$ and \(\cancel{2} \times 3\) and $\frac{1}{2$",
        r"$\frac\left(a$ $x^\right$ $\sqrt{}$",
        "$" + "{" * 2000 + r"\pi" + "}" * 2000 + "$",
    ],
    ids=lambda text: text[:30],
)
def test_it_stays_as_written(text):
    assert render(text) == Text(text)


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("$$\nx = a\n- b\n$$", "x = a\n- b"),
        ("$$\nx = a\n- b", "$$\nx = a\n- b"),
        ("Buy:\n- 2 eggs\n- 3 pears", "Buy:\n• 2 eggs\n• 3 pears"),
        ("- Price: $$\n- Good\n\n- Price: $$", "• Price: $$\n• Good\n\n• Price: $$"),
        ("- [ ] a\n- [x] b", "☐ a\n☑ b"),
        ("**A* search**, **+**, **-5**, $**5**", "A* search, +, -5, $5"),
        (r"It costs \$5, see max\_size &amp; x<sup>2</sup>.", "It costs $5, see max_size & x²."),
        (r"1\. \*a\* \# \[1\] 5 \* 3, 50\% \<b\> \_\_init\_\_", "1. *a* # [1] 5 * 3, 50% <b> __init__"),
        ("&lt;b&gt;a&lt;/b&gt; &amp;lt; &#35; &#x27; &copy;", "<b>a</b> &lt; # ' ©"),
        ("H<sub>2</sub>O, 2<sup>N+1</sup>, so<sup>[1]</sup>", "H₂O, 2^(N+1), so[1]"),
        ('a<br/>b <span style="color:red">c</span> <kbd>d</kbd>', "a\nb c d"),
        ("<ol><li>a</li><li>b</li></ol><p>c</p>", "1. a\n2. b\nc"),
        ("<details>\n<summary>More</summary>\n\nText\n</details>", "More\n\nText"),
        (r"Boil $\rightarrow$ simmer, \(3 \times 4\), $5 or $6", "Boil → simmer, 3 × 4, $5 or $6"),
        (r"\[ a \le b \] $$\frac{12}{2} = 6$$ $ y = 2 $ \boxed{42}", "a ≤ b 12/2 = 6 y = 2 42"),
        (r"the $n$th, $|x|$, CO$_2$, 25$^\circ$C, 2$\frac12$", "the nth, |x|, CO₂, 25°C, 2 1/2"),
        (r"$5 $\to$ $6", "$5 → $6"),
        (r"\[2x\] \[1, 2\] \[Note\]", "2x [1, 2] [Note]"),
        (r"$5\(\times\)3=$15", "$5×3=$15"),
        ("Price: $$\n\nSo:\n$$\n\\pi\n$$", "Price: $$\n\nSo:\nπ"),
    ],
)
def test_what_is_shown(markdown, text):
    assert render(markdown).text == text


@pytest.mark.parametrize(
    ("latex", "symbols"),
    [
        (r"\frac{a+b}{c+d}", "(a+b)/(c+d)"),
        (r"2\frac{1}{2}", "2 1/2"),
        (r"2\frac{1}{2}x", "(2 1/2)x"),
        (r"2\frac{x}{3}", "2(x/3)"),
        (r"\dfrac{1}{2a}", "1/(2a)"),
        (r"\frac{a}{dc} + \frac{dy}{dx}", "a/(dc) + dy/dx"),
        (r"\frac12mv^2", "(1/2)mv²"),
        (r"\frac{\frac{1}{2}}{3}", "(1/2)/3"),
        (r"1/\frac{a}{b}", "1/(a/b)"),
        (r"\frac{1}{2}^2 = \left(\frac{1}{2}\right)^n", "(1/2)² = (1/2)ⁿ"),
        (r"\frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", "(-b ± √(b² - 4ac))/(2a)"),
        (r"\sqrt{2}x + \sqrt{2x} + \sqrt[3]{8} + x\sqrt[n]{y}", "(√2)x + √(2x) + ∛8 + x(ⁿ√y)"),
        (
            r"10^{-3} + 10^-12 + e^{i\pi} + 2^{2^n} + x_{i+1} + a_bc",
            "10⁻³ + 10⁻¹² + e^(iπ) + 2^(2ⁿ) + xᵢ₊₁ + a_b c",
        ),
        (r"\sin\theta + n\log_2n + \sin\frac{x}{2}", "sin θ + n log₂ n + sin(x/2)"),
        (r"\$1{,}000\times5\% \text{ a year}", "$1,000 × 5% a year"),
        (r"x \in \mathbb{R}, \bar{x} \not= \Delta t", "x ∈ ℝ, x̄ ≠ Δt"),
        (r"\begin{aligned} a &= b \\ &= c \end{aligned}", "a = b\n= c"),
        (r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}", "(1, 2; 3, 4)"),
    ],
)
@pytest.mark.parametrize("delimited", ["${}$", "$${}$$", r"\({}\)", "\\[\n{}\n\\]"])
def test_latex_becomes_symbols(delimited, latex, symbols):
    assert render(delimited.format(latex)) == Text(symbols)


@pytest.mark.parametrize(
    ("wrap", "type"),
    [("`{}`", "code"), ("```\n{}\n```", "pre"), ("so:\n\n    {}", "pre"), ("<html>\n{}\n</html>", "pre")],
)
def test_code_is_never_touched(wrap, type):
    code = r"$\pi$ \_ &amp; <b>a</b><br> ~~b~~"
    [shown] = styled(wrap.format(code), type)
    assert code in shown


@pytest.mark.parametrize(
    ("row", "shown"),
    [
        ("| |x| | abs |", ["|x|  abs"]),
        ("|$P(A|B)$|c|", ["P(A|B)  c"]),
        ("| a || b | or |", ["a || b  or"]),
        ("| or | a | b |", ["or  a | b"]),
        ("| - | > 5 |", ["-  > 5"]),
        ("| A | cheap<br>slow |", ["A  cheap", "   slow"]),
    ],
)
def test_a_cell_keeps_its_bars_signs_and_lines(row, shown):
    assert render(f"| a | b |\n|---|---|\n{row}").text.splitlines()[2:] == shown


@pytest.mark.parametrize("old", ["~~10~~", "<del>10</del>", "<s>10</s>"])
def test_a_table_keeps_what_is_struck_out(old):
    assert styled(f"| Item | Price |\n|---|---|\n| Tea | {old} 8 |", "strikethrough") == ["10"]


def test_an_html_table_is_a_table():
    table = "<table>\n<tr><th>a</th><th>b</th></tr>\n<tr><td>1</td><td>2</td></tr>\n</table>"
    assert styled(table, "pre") == ["a  b\n-  -\n1  2"]


def test_a_stream_never_takes_back_a_word():
    answer = (
        "## one\n- **two** \\(\\frac{a}{b} \\text{ three}\\) for $5\n\n$$\nx = 1\n- y\n$$\n"
        "| four | b |\n|-|-|\n| ~~five~~ | x<sup>2</sup><br>six |\n\n> seven &amp; `eight`\n```py\nnine\n```"
    )
    for end in range(1, len(answer) + 1):
        shown = "".join(message.text for message in screen(answer[:end]))
        for word in ("one", "two", "$5", "three", "- y", "four", "five", "six", "seven", "eight", "nine"):
            assert (word in shown) == (word in answer[:end])

"""The characters that stand for LaTeX's commands, and for raised and lowered text."""


def _table(pairs: str) -> dict[str, str]:
    words = pairs.split()
    return {"\\" + name: symbol for name, symbol in zip(words[::2], words[1::2], strict=True)}


OPERANDS = _table("""
    alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι kappa κ
    lambda λ mu μ nu ν xi ξ pi π rho ρ varrho ϱ sigma σ tau τ upsilon υ phi φ varphi φ chi χ psi ψ omega ω
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω infty ∞ partial ∂
    nabla ∇ hbar ℏ ell ℓ aleph ℵ emptyset ∅ varnothing ∅ angle ∠ triangle △ forall ∀ exists ∃ nexists ∄
    neg ¬ lnot ¬ $ $ pounds £ euro € yen ¥ # # checkmark ✓ square □ blacksquare ■
""")
# These have a space on either side.
OPERATORS = _table("""
    times × cdot · div ÷ ast ∗ star ⋆ bullet • circ ∘ oplus ⊕ otimes ⊗ odot ⊙ cup ∪ cap ∩ setminus ∖
    land ∧ wedge ∧ lor ∨ vee ∨ le ≤ leq ≤ leqslant ≤ ge ≥ geq ≥ geqslant ≥ lt < gt > ne ≠ neq ≠ ll ≪ gg ≫
    approx ≈ simeq ≃ cong ≅ equiv ≡ propto ∝ lesssim ≲ gtrsim ≳ coloneqq := triangleq ≜ in ∈ notin ∉ ni ∋
    subset ⊂ subseteq ⊆ subsetneq ⊊ supset ⊃ supseteq ⊇ perp ⊥ parallel ∥ mid | nmid ∤ vdash ⊢ models ⊨
    to → rightarrow → longrightarrow ⟶ gets ← leftarrow ← longleftarrow ⟵ leftrightarrow ↔ mapsto ↦
    longleftrightarrow ⟷ Rightarrow ⇒ Longrightarrow ⟹ implies ⇒ Leftarrow ⇐ Longleftarrow ⟸ impliedby ⇐
    Leftrightarrow ⇔ Longleftrightarrow ⟺ iff ⇔ rightleftharpoons ⇌ uparrow ↑ downarrow ↓ nearrow ↗
    searrow ↘ therefore ∴ because ∵ bmod mod mod mod
""")
SIGNS = _table(r"""
    pm ± mp ∓ sim ∼ % % & & _ _ { { } } lbrace { rbrace } lbrack [ rbrack ] | ‖ Vert ‖ lVert ‖ rVert ‖ vert |
    lvert | rvert | langle ⟨ rangle ⟩ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉ dots … ldots … cdots ⋯ vdots ⋮ ddots ⋱
    prime ′ degree ° textdegree ° dagger † top ⊤ bot ⊥ colon : backslash \
""")
# These have a space between them and what they act on.
FUNCTIONS = _table("sum ∑ prod ∏ int ∫ iint ∬ iiint ∭ oint ∮ bigcup ⋃ bigcap ⋂") | {
    "\\" + name: name
    for name in (
        *("sin", "cos", "tan", "cot", "sec", "csc", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"),
        *("log", "ln", "lg", "exp", "lim", "min", "max", "sup", "inf", "arg", "det", "dim", "ker", "deg"),
        *("gcd", "Pr", "Re", "Im"),
    )
}
ACCENTS = _table(
    "hat \u0302 widehat \u0302 tilde \u0303 bar \u0304 overline \u0305 dot \u0307 ddot \u0308 vec \u20d7"
)
NUMBER_SETS = dict(zip("CENPQRZ", "ℂ𝔼ℕℙℚℝℤ", strict=True))

_SCRIPTS = {
    "^": dict(
        zip(
            "0123456789+-−=()abcdefghijklmnoprstuvwxyzT⊤∘°′†‡®™",
            "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀᵀ°°′†‡®™",
            strict=True,
        )
    ),
    "_": dict(zip("0123456789+-−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)),
}
SMALL = "".join(small for table in _SCRIPTS.values() for small in table.values())


def script(mark: str, text: str) -> str:
    """Raises (`^`) or lowers (`_`) a text.

    Where Unicode lacks a small character, it is written after `mark`.
    """
    small = _SCRIPTS[mark]
    tight = text.replace(" ", "")
    if all(character in small for character in tight):
        return "".join(small[character] for character in tight)
    if len(text) == 1 or (mark == "_" and text.isalnum()):
        return mark + text
    return f"{mark}({text})"

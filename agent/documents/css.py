"""Works out how an element of a web page looks, from its tag and its styles."""

import re
from collections import defaultdict

from agent.documents.text_styles import FONTS, red
from agent.documents.xml_package import Element

LOOKS = {"sup": "raised", "sub": "lowered", "mark": "highlighted", "ins": "inserted", "u": "underlined"}
STYLES = {
    "hidden": r"display:none|visibility:hidden|(opacity|font-size):0[a-z]*(;|!|$)",
    "struck out": r"text-decoration[\w-]*:[^;]*line-through",
    "raised": r"vertical-align:super",
    "lowered": r"vertical-align:sub",
    "highlighted": r"background(-color)?:(yellow|#ff0|#ffff00)\b",
    "in red": r"(^|;)color:(red|#f00)\b",
}


def rules_of(page: Element, linked: str = "") -> dict[str, str]:
    """Returns the page's declarations by selector, without those for particular screens.

    `linked` is the text of the style sheets that the page links to.
    """
    styles = linked + " ".join(style.text or "" for style in page.iter("style"))
    styles = re.sub(r"(?s)/\*.*?\*/|@[^{};]*\{(?:[^{}]*\{[^{}]*\})*[^{}]*\}", "", styles)
    rules: dict[str, str] = defaultdict(str)
    for rule in styles.split("}"):
        selectors, _, declarations = rule.partition("{")
        for selector in selectors.split(","):
            rules[selector.strip()] += f";{declarations}"
    return dict(rules)


def style_of(element: Element, rules: dict[str, str]) -> dict[str, str]:
    """Returns the properties that apply to an element through its tag, id, classes and own style."""
    tag = element.tag
    names = ["", f"#{element.get('id')}", *(f".{name}" for name in element.get("class", "").split())]
    declared = [rules.get(prefix + name, "") for name in names for prefix in ("", tag) if prefix + name]
    declared.append(element.get("style", ""))
    pairs = (declaration.partition(":") for declaration in ";".join(declared).split(";"))
    return {name.strip().lower(): value.strip().strip("'\"").lower() for name, _, value in pairs if value}


def looks_of(element: Element, declared: dict[str, str]) -> list[str | None]:
    """Returns an element's kinds of `text_styles`. The list holds None for each test that found nothing."""
    style = ";".join(f"{name}:{value}" for name, value in declared.items())
    font = (declared.get("font-family") or element.get("face", "")).partition(",")[0].strip("'\" ").lower()
    return [
        LOOKS.get(element.tag),
        "hidden" if element.get("hidden") is not None else None,
        font if font in FONTS else None,
        red(declared.get("color") or element.get("color")),
        *(kind for kind, pattern in STYLES.items() if style and re.search(pattern, style)),
    ]

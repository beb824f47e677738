"""The catalogues against the source. scripts/texts runs this file to print the faults."""

import ast
import json
import re
import sys

import pytest

from agent import documents, model
from bot import language
from bot.app import all_features
from bot.language import LANGUAGES, LOCALES, catalogue, in_language, t

COMMANDS = [command for feature in all_features() for command in feature.commands]
DESCRIPTIONS = [command.description for command in COMMANDS]
TABLES = {  # by how a call of `t` reads from them
    "SENTENCES[halt.cause or halt.reason]": model.SENTENCES.values(),
    "WITH_DETAIL": [model.WITH_DETAIL],
    "documents.SENTENCES[error.reason]": documents.SENTENCES.values(),
    "c.description": DESCRIPTIONS,
    "command.description": DESCRIPTIONS,
    "command.usage": [command.usage for command in COMMANDS if command.usage],
}
# Placeholders and stray braces, commands, and the names of settings.
VERBATIM = re.compile(r"\{[^{}]*\}|[{}]|(?<![A-Za-z])/[a-z]+|[A-Z]+_[A-Z_]+|[A-Z]+=[a-z]+")


def texts_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "t":
            text = node.args[0]
            if isinstance(text, ast.Constant):
                yield text.value
            else:
                assert ast.unparse(text) in TABLES, f"Cannot tell the text of {ast.unparse(node)}"
                yield from TABLES[ast.unparse(text)]


def sources():
    return [file.read_text("utf-8") for file in sorted(LOCALES.parent.rglob("*.py"))]


def all_texts():
    return list(dict.fromkeys(text for source in sources() for text in texts_in(source)))


def faults(code, entries, texts):
    if not re.fullmatch("[a-z]{2}", code):
        yield "name the file by a two-letter code, as Telegram's menus need"
    if not entries.get("name"):
        yield "lacks its name"
    translated = entries.get("texts", {})
    for text in dict.fromkeys([*texts, *translated]):
        key, wording = json.dumps(text, ensure_ascii=False), translated.get(text, "").strip()
        if text not in texts:
            yield f"no longer needs {key}"
        elif not wording:
            yield f"lacks {key}"
        elif set(VERBATIM.findall(wording)) != set(VERBATIM.findall(text)):
            yield f"has other placeholders, commands or settings in {key}"


def all_faults():
    texts = all_texts()
    return [f"{code}.toml: {x}" for code in LANGUAGES[1:] for x in faults(code, catalogue(code), texts)]


def test_every_catalogue_has_just_the_texts_of_the_source():
    assert {"ru", "zh"} <= set(LANGUAGES)
    assert all_faults() == []


def test_each_kind_of_fault_is_found():
    texts = ["Missing", "Empty", "Hi {name}", "See /help", "Brace", "Good {n}"]
    wrong = {"Empty": " ", "Hi {name}": "{имя}", "See /help": "/hilfe", "Brace": "{", "Old": "Alt"}
    found = list(faults("pt-br", {"texts": wrong | {"Good {n}": "{n}!"}}, texts))
    assert [fault.split()[0] for fault in found] == ["name", *["lacks"] * 3, *["has"] * 3, "no"]


@pytest.mark.parametrize("call", ["t(text)", "t(f'Hi {name}')", "language.t('a' if b else 'c')"])
def test_a_text_that_cannot_be_found_is_a_fault(call):
    with pytest.raises(AssertionError, match="Cannot tell"):
        list(texts_in(call))


@pytest.mark.parametrize("code", LANGUAGES)
def test_descriptions_and_refusals_fit_telegrams_limits(code):
    """A refusal of a button is a callback answer."""
    wordings = catalogue(code)["texts"]
    refusals = [
        text
        for source in sources()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "Declined"
        for text in texts_in(ast.unparse(node))
    ]
    assert refusals and max(len(wordings.get(text, text)) for text in refusals) <= 200 - 64  # and a value
    assert max(len(wordings.get(text, text)) for text in DESCRIPTIONS) <= 256


def test_a_partial_catalogue_as_notepad_saves_it_falls_back_to_english(tmp_path, monkeypatch):
    entries = 'name = "Português"\r\n[texts]\r\n"Hi {name}" = "Olá {name}"\r\n"Stop" = ""\r\n'
    (tmp_path / "pt.toml").write_bytes(entries.encode("utf-8-sig"))
    monkeypatch.setattr(language, "LOCALES", tmp_path)
    monkeypatch.setattr(language, "LANGUAGES", ("en", "pt"))
    monkeypatch.setattr(language, "catalogue", catalogue.__wrapped__)
    said = in_language("pt", lambda: [t("Hi {name}", name="{x}"), t("Stop"), t("Deny")])
    assert said == ["Olá {x}", "Stop", "Deny"]
    assert t("Hi {name}", name="Ann") == in_language("../pt", lambda: t("Hi {name}", name="Ann")) == "Hi Ann"


if __name__ == "__main__":
    print("\n".join(found := all_faults()) or "Every catalogue is complete.")
    sys.exit(bool(found))

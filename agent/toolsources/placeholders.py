"""Fills in a config's placeholders, such as ${NAME}, in the spellings of the programs that write configs."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

PLACEHOLDER = re.compile(r"\$\{([^{}]*|\{[^{}]*\})\}|\{((?:env|file):[^{}]*)\}")
VARIABLE = re.compile(r"(?:env:)?(\w+)(?::-(.*))?", re.DOTALL)
# What is plainly meant for another program: ${config:python.path}, ${{ secrets.KEY }}.
FOREIGN = re.compile(r"[a-z]+:[A-Za-z].*|\{ *\w+\.\w.*")
# Gemini CLI's $NAME. It must begin a word and be in capitals, so that a password can hold a "$".
BARE_VARIABLE = re.compile(r'(?<![^\s="])\$([A-Z][A-Z0-9_]*)(?![^\s/"])')
MAX_FILE_CHARS = 100_000
# These programs keep their config in a folder of their own, inside the project that it speaks of.
PROGRAMS_FOLDERS = (".vscode", ".cursor", ".roo", ".gemini", ".codex", ".zed")


@dataclass(frozen=True)
class Placeholders:
    """What the placeholders of one file stand for."""

    folder: Path  # the config's
    variables: Mapping[str, str]
    inputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # VS Code's, by id
    used: list[tuple[str, str]] = field(default_factory=list)  # the name and value of each one filled in

    @property
    def workspace(self) -> Path:
        return self.folder.parent if self.folder.name in PROGRAMS_FOLDERS else self.folder

    def fill(self, text: str) -> str:
        """Raise ValueError for one that has no value. Other braces stay, as in a shell's ${NAME%/}."""

        def replacement(match: re.Match[str]) -> str:
            expression = match[2] or match[1]
            value = self._value(expression)
            if value is None and FOREIGN.fullmatch(expression):
                raise ValueError(
                    f"the placeholder {match[0][:60]} is unknown; write ${{NAME}} for a variable"
                )
            return match[0] if value is None else value

        return PLACEHOLDER.sub(replacement, text)

    def read_text(self, path: Path) -> str:
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_FILE_CHARS + 1)
        except OSError as error:
            raise ValueError(f"{path}: {error.strerror}") from None
        if len(text) > MAX_FILE_CHARS:
            raise ValueError(f"{path} is over {MAX_FILE_CHARS:,} characters")
        return text

    def _value(self, expression: str) -> str | None:
        kind, _, subject = expression.partition(":")
        if kind == "input":
            return self._input(subject)
        if kind == "file" and subject:
            content = self.read_text(self.folder / os.path.expanduser(subject)).strip()  # noqa: PTH111
            self.used.append(("secret", content))
            return content
        if variable := VARIABLE.fullmatch(expression):
            name = variable[1]
            value = self.variables.get(name, self._predefined().get(name, variable[2]))
            if value is None:
                raise ValueError(f"the variable {name} is not set")
            self.used.append((name, self.variables.get(name, "")))
            return value
        return self._predefined().get(expression)

    def _input(self, identifier: str) -> str:
        name = _input_variable(identifier)
        declared = self.inputs.get(identifier, {})
        value = self.variables.get(name, declared.get("default"))
        if value is None:
            raise ValueError(f"set the variable {name}, which stands for ${{input:{identifier}}}")
        self.used.append(("password" if declared.get("password") else name, str(value)))
        return str(value)

    def _predefined(self) -> dict[str, str]:
        return {
            "workspaceFolder": str(self.workspace),
            "workspaceRoot": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": os.path.expanduser("~"),  # noqa: PTH111 (Path.home raises for a user with no home)
            "pathSeparator": os.sep,
            "/": os.sep,
        }


def variables_named(text: str) -> set[str]:
    """Return the variables that the placeholders in a config's text refer to."""
    names = set(BARE_VARIABLE.findall(text))
    for match in PLACEHOLDER.finditer(text):
        expression = match[2] or match[1]
        if expression.startswith("input:"):
            names.add(_input_variable(expression.removeprefix("input:")))
        elif variable := VARIABLE.fullmatch(expression):
            names.add(variable[1])
    return names


def _input_variable(identifier: str) -> str:
    """Name what stands for an editor's prompt. The prefix keeps an input "path" from reading PATH."""
    return "INPUT_" + re.sub(r"\W", "_", identifier).upper()


def _fill(text: str, info: ValidationInfo) -> str:
    return info.context.fill(text) if info.context else text


Filled = Annotated[str, AfterValidator(_fill)]  # the validation's context is a Placeholders

"""What becomes of each file. All of it is untrusted: call this through `agent.isolation.isolated`."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import TypedDict

from agent.errors import ToolError
from agent.outgoing.active_content import findings_in
from agent.outgoing.authorship import Authorship
from agent.outgoing.code_strings import HOLE
from agent.outgoing.data_as_text import Cleaner
from agent.outgoing.findings import Finding, refusal

MAX_PASSWORD_CHARS = 127  # as in PDF


class Verdict(TypedDict):
    sent: bool
    cleaned: str | None  # in base64, if it differs from what was made
    notes: list[str]


def verdicts(
    made: Mapping[str, bytes], originals: Mapping[str, bytes], code: Sequence[str], data: Mapping[str, bytes]
) -> dict[str, Verdict]:
    authorship = Authorship(code, originals, data)
    return {name: _verdict(name, content, originals, authorship) for name, content in made.items()}


def _verdict(name: str, made: bytes, originals: Mapping[str, bytes], authorship: Authorship) -> Verdict:
    cleaner = Cleaner(authorship)
    failure = ""
    try:
        data = cleaner.cleaned(name, made)
    except Exception as error:  # each library has its own for a damaged file
        data = made
        failure = str(error) if isinstance(error, ToolError) else f"it is damaged ({type(error).__name__})"
    if failure and originals.get(name) != made:
        return Verdict(sent=False, cleaned=None, notes=[f"{name!r} was not sent, since {failure}."])
    passwords = [text for text in authorship.strings if len(text) <= MAX_PASSWORD_CHARS and HOLE not in text]
    if findings := _unlicensed(findings_in(name, data, passwords), originals, passwords):
        return Verdict(sent=False, cleaned=None, notes=[f"{name!r} was not sent. {refusal(findings)}"])
    cleaned = None if data == made else b64encode(data).decode()
    return Verdict(sent=True, cleaned=cleaned, notes=cleaner.notes)


def _unlicensed(
    findings: list[Finding], originals: Mapping[str, bytes], passwords: Sequence[str]
) -> list[Finding]:
    for name, data in originals.items():
        if findings:
            licensed = set(findings_in(name, data, passwords))
            findings = [finding for finding in findings if finding not in licensed]
    return findings

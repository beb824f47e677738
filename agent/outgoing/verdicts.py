"""What becomes of each file. All of it is untrusted: call this through `agent.isolation.isolated`."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import TypedDict

from agent.outgoing.active_content import findings_in
from agent.outgoing.authorship import Authorship
from agent.outgoing.code_strings import HOLE
from agent.outgoing.data_as_text import Cleaner
from agent.outgoing.findings import Finding, refusal, why_unread
from agent.outgoing.workbooks import lacks_values

MAX_PASSWORD_CHARS = 127  # as in PDF


class Verdict(TypedDict):
    sent: bool
    cleaned: str | None  # in base64, if it differs from what was made
    notes: list[str]
    wants_values: bool  # it is a workbook whose formulas have none


def verdicts(
    made: Mapping[str, bytes], originals: Mapping[str, bytes], code: Sequence[str], data: Mapping[str, bytes]
) -> dict[str, Verdict]:
    authorship = Authorship(code, originals, data)
    return {name: _verdict(name, content, originals, authorship) for name, content in made.items()}


def _verdict(name: str, made: bytes, originals: Mapping[str, bytes], authorship: Authorship) -> Verdict:
    cleaner = Cleaner(authorship)
    try:
        data = cleaner.cleaned(name, made)
    except Exception as error:  # each library has its own for a damaged file
        if originals.get(name) != made:
            return _withheld(f"{name!r} was not sent, since {why_unread(error)}.")
        data = made
    passwords = [text for text in authorship.strings if len(text) <= MAX_PASSWORD_CHARS and HOLE not in text]
    findings = findings_in(name, data, passwords)
    if unlicensed := _unlicensed(findings, originals, passwords):
        return _withheld(f"{name!r} was not sent. {refusal(unlicensed)}")
    return Verdict(
        sent=True,
        cleaned=None if data == made else b64encode(data).decode(),
        notes=cleaner.notes,
        # A formula that reaches outside is never worked out here.
        wants_values=not findings and lacks_values(data),
    )


def _withheld(note: str) -> Verdict:
    return Verdict(sent=False, cleaned=None, notes=[note], wants_values=False)


def _unlicensed(
    findings: list[Finding], originals: Mapping[str, bytes], passwords: Sequence[str]
) -> list[Finding]:
    for name, data in originals.items():
        if findings:
            licensed = set(findings_in(name, data, passwords))
            findings = [finding for finding in findings if finding not in licensed]
    return findings

"""Finds all that would fetch or run when a file is opened. What cannot be looked into counts as such."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from agent.outgoing.archives import Unpacker, is_package
from agent.outgoing.findings import Finding, digest, why_unread
from agent.outgoing.kinds import START_BYTES, Kind, kinds_of, text_of

PRINTER_SETTINGS = re.compile(r"\w+/printerSettings/printerSettings\d*\.bin")
UNKNOWN = "content of a kind that cannot be checked, or that does not fit the name,"


def findings_in(name: str, data: bytes, passwords: Sequence[str] = ()) -> list[Finding]:
    """`passwords` are tried on an encrypted PDF."""
    return list(dict.fromkeys(_Search(passwords).file(name, data)))


class _Search:
    def __init__(self, passwords: Sequence[str]) -> None:
        self._passwords = passwords
        self._unpacker = Unpacker()

    def file(self, name: str, data: bytes) -> Iterator[Finding]:
        for kind in sorted(kinds_of(name, data)):
            try:
                with self._unpacker.deeper():
                    yield from self._as(kind, name, data)
            except Exception as error:  # each library has its own for a damaged file
                yield Finding(f"content that could not be checked, since {why_unread(error)},", digest(data))

    def _as(self, kind: Kind, name: str, data: bytes) -> Iterator[Finding]:
        """A checker is imported when it is needed, since each check starts a fresh process."""
        match kind:
            case "zip":
                members = self._unpacker.unzipped(data)
                yield from self._members(members, are_parts=is_package(members))
            case "packed":
                yield from self._members(self._unpacker.unpacked(name, data))
            case "mail":
                yield from self._mail(data)
            case "pdf":
                from agent.outgoing.pdf import in_pdf

                yield from in_pdf(data, self._passwords)
            case "rtf":
                from agent.outgoing.fields import in_rtf

                if not data.lstrip().startswith(b"{\\rt"):  # Word would take it for what it is
                    yield Finding(UNKNOWN, digest(data))
                yield from in_rtf(data)
            case "html" | "markdown" | "xml":
                from agent.outgoing import markup

                if kind == "xml":
                    yield from markup.in_xml(data)
                else:
                    yield from (markup.in_html if kind == "html" else markup.in_markdown)(text_of(data))
            case "shortcut":
                yield Finding("a shortcut or a launcher, as its name says,", digest(data))
            case "unknown":
                yield Finding(UNKNOWN, digest(data))

    def _members(self, members: Mapping[str, bytes], *, are_parts: bool = False) -> Iterator[Finding]:
        for name, data in members.items():
            found = self._part(name, members) if are_parts else self.file(name, data)
            for finding in found:
                yield replace(finding, where=f"{name} {finding.where}".strip())

    def _part(self, name: str, parts: Mapping[str, bytes]) -> Iterator[Finding]:
        """Office goes by a part's declared type, so its name says nothing."""
        from agent.outgoing.office import in_part

        data = parts[name]
        is_xml = bool(data) and text_of(data[:START_BYTES]).lstrip()[:1] in ("<", "")
        if is_xml:
            yield from in_part(name, parts)
        if not (is_xml and name.endswith((".xml", ".rels", ".vml"))) and not PRINTER_SETTINGS.fullmatch(name):
            yield from self.file(name, data)

    def _mail(self, data: bytes) -> Iterator[Finding]:
        import email.policy
        import mimetypes

        types = mimetypes.MimeTypes()
        for part in email.message_from_bytes(data, policy=email.policy.default).walk():
            content = part.get_payload(decode=True)
            if part.get_content_type() == "message/external-body":
                yield Finding("a remote part", str(part["Content-Type"]))
            elif isinstance(content, bytes):
                if part.get_content_maintype() == "text":
                    content = content.decode(part.get_content_charset("utf-8"), "replace").encode()
                by_type = f"part{types.guess_extension(part.get_content_type()) or ''}"
                yield from self._members(dict.fromkeys([by_type, part.get_filename(by_type)], content))

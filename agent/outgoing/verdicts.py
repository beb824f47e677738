"""What becomes of one file. Its content is untrusted: call this through `agent.isolation.isolated`."""

import csv
import io
from base64 import b64encode

from agent.outgoing.delimited import defused


def verdict(name: str, data: bytes) -> tuple[str, list[str]]:
    """Returns the bytes to send, in base64, and notes for the model."""
    notes = []
    if name.lower().endswith((".csv", ".tsv")):
        delimiter = "\t" if name.lower().endswith(".tsv") else ","
        rows = list(csv.reader(io.StringIO(data.decode("latin-1"), newline=""), delimiter=delimiter))
        safe = [[defused(cell) for cell in row] for row in rows]
        if safe != rows:
            out = io.StringIO()
            csv.writer(out, delimiter=delimiter).writerows(safe)
            data = out.getvalue().encode("latin-1")
            notes.append(f"In {name!r}, text that would run as a formula has a ' before it.")
    return b64encode(data).decode(), notes

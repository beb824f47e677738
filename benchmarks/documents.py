"""The cost of reading each format, at a usual size and at ten times that.

    python -m benchmarks.documents

Each file is read three times, each in a fresh process, and the least CPU time is kept. Linux only.
"""

import asyncio
import json
import re
import time
from pathlib import Path

from agent.documents.reader import parse
from agent.isolated import isolated
from tests.fakes import samples


def paragraphs(count):
    return [f"Paragraph {n}. {samples.PROSE * 4}" for n in range(count)]


def web_page(count):
    return f"<html><body><article><p>{'</p><p>'.join(paragraphs(count))}</p></article></body></html>".encode()


FORMATS = [
    ("txt", 500, "paragraphs", lambda count: "\n".join(paragraphs(count)).encode()),
    ("json", 5_000, "rows", lambda count: json.dumps(samples.sales(count)).encode()),
    ("html", 500, "paragraphs", web_page),
    ("csv", 5_000, "rows", lambda count: samples.csv(samples.sales(count))),
    ("xlsx", 5_000, "rows", samples.long_xlsx),
    ("docx", 500, "paragraphs", lambda count: samples.docx(*paragraphs(count))),
    ("pdf", 200, "pages", samples.long_pdf),
]


def measure(name, data):
    """CPU seconds since the process began, and its peak memory in MB."""
    parse(name, data)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.process_time(), int(peak[1]) / 1024


async def main():
    from benchmarks.documents import measure  # under a name that the child can import

    print(
        "| Format | Usual size | CPU, s | Memory, MB | Ten times: CPU, s | Memory, MB |\n" + "|---" * 6 + "|"
    )
    for kind, usual, unit, build in FORMATS:
        cells = [kind, f"{usual:,} {unit}"]
        for data in build(usual), build(usual * 10):
            seconds, megabytes = min(
                [await isolated(measure, f"a.{kind}", data, seconds=120) for _ in range(3)]
            )
            cells += [f"{seconds:.2f}", f"{megabytes:.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())

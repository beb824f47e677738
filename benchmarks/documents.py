"""The cost of reading each format, at a usual size and at ten times that, beside markitdown.

    python -m benchmarks.documents [--markitdown PYTHON] [FORMAT ...]

PYTHON is that of an environment with `markitdown[docx,pdf,pptx,xlsx,xls]`. Each file is read in
three fresh processes, and the least CPU time is kept. Linux only; LibreOffice writes some of the formats.
"""

import argparse
import io
import json
import os
import random
import subprocess
import sys
from email.message import EmailMessage
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.documents.xml_package import zipped
from tests.fakes import papers, samples

# Each reads its file twice. The second reading, which imports nothing, is timed by itself.
OURS = """
from agent.documents.reader import parse
read = lambda: parse(path.name, path.read_bytes())
"""
THEIRS = """
from markitdown import MarkItDown
converter = MarkItDown()
read = lambda: converter.convert(path)
"""
PROGRAM = """
import pathlib, re, sys, time
path = pathlib.Path(sys.argv[1])
{}
read()
first = time.process_time()
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())
read()
print(first, time.process_time() - first, int(peak[1]) / 1024)
"""
NOT_THEIRS = {"doc", "ppt", "odt", "odp", "ods", "rtf", "eml"}  # it refuses them, or gives their source


def paragraphs(count):
    """They differ, since markitdown refuses a file that packs too well."""
    pick = random.Random(1).choices
    return [f"Paragraph {n}. {' '.join(pick(samples.PROSE.split(), k=64))}" for n in range(count)]


def markup(count):
    return f"<article><p>{'</p><p>'.join(paragraphs(count))}</p></article>"


def word(count):
    return samples.docx(*paragraphs(count))


def slides(count):
    import pptx

    deck = pptx.Presentation()
    for n in range(count):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Slide {n}"
        slide.placeholders[1].text = "\n".join([samples.PROSE] * 5)
    out = io.BytesIO()
    deck.save(out)
    return out.getvalue()


def mail(count):
    message = EmailMessage()
    message["From"] = "ida@example.org"
    message["Subject"] = "Minutes"
    message.set_content(markup(count), "html")
    message.add_attachment(word(count), "application", "octet-stream", filename="minutes.docx")
    return message.as_bytes()


def table(count):
    return samples.csv(samples.sales(count))


def resaved(build, source, kind):
    return lambda count: papers.resaved(build(count), source, kind)


FORMATS = {
    "txt": (500, "paragraphs", lambda count: "\n".join(paragraphs(count)).encode()),
    "html": (500, "paragraphs", lambda count: f"<html><body>{markup(count)}</body></html>".encode()),
    "epub": (500, "paragraphs", lambda count: papers.epub(markup(count))),
    "docx": (500, "paragraphs", word),
    **{kind: (500, "paragraphs", resaved(word, "docx", kind)) for kind in ("doc", "odt", "rtf")},
    "pptx": (30, "slides", slides),
    **{kind: (30, "slides", resaved(slides, "pptx", kind)) for kind in ("ppt", "odp")},
    "pdf": (20, "pages", samples.long_pdf),
    "eml": (50, "paragraphs, twice", mail),
    "zip": (5, "docx files", lambda count: zipped({f"{n}.docx": word(50) for n in range(count)})),
    "json": (5_000, "rows", lambda count: json.dumps(samples.sales(count)).encode()),
    "csv": (5_000, "rows", table),
    "xlsx": (5_000, "rows", samples.long_xlsx),
    **{kind: (5_000, "rows", resaved(table, "csv", kind)) for kind in ("xls", "ods")},
}


def measure(python, reader, path):
    """CPU seconds since the process began, CPU seconds of the reading alone, and peak memory in MB."""
    command = [python, "-c", PROGRAM.format(reader), path]
    quiet = os.environ | {"PYTHONWARNINGS": "ignore"}
    runs = [map(float, subprocess.check_output(command, env=quiet).split()) for _ in range(3)]
    return tuple(map(min, zip(*runs, strict=True)))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--markitdown", metavar="PYTHON")
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    options = parser.parse_args()
    columns = "CPU, s | markitdown's | Memory, MB"
    print(f"| Format | Usual size | {columns} | Ten times: {columns} |\n" + "|---" * 8 + "|")
    with TemporaryDirectory() as folder:
        for kind in options.formats:
            usual, unit, build = FORMATS[kind]
            cells = [kind, f"{usual:,} {unit}"]
            path = Path(folder, f"a.{kind}")
            for count in usual, usual * 10:
                path.write_bytes(build(count))
                ours = measure(sys.executable, OURS, path)
                theirs = None
                if options.markitdown and kind not in NOT_THEIRS:
                    theirs = measure(options.markitdown, THEIRS, path)
                cells += [f"{each[0]:.2f} ({each[1]:.3f})" if each else "–" for each in (ours, theirs)]
                cells.append(f"{ours[2]:.0f}")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""The tools and attachments that every interface has. A case makes an `Errand` from a sample and a scene."""

import inspect
import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from PIL import Image

from agent.context.excerpts import name_of
from agent.documents.reader import parse
from benchmarks.everything.inputs import DOCUMENTS, KEY, written
from benchmarks.everything.scene import ANSWER, expect
from tests.fakes import samples
from tests.fakes.model import Say
from tests.fakes.shop import serving
from tests.stories.world import calls

# The built-in read_url refuses loopback, so the same tool is loaded as an operator's that allows only that.
LOCAL_READER = """\
from dataclasses import replace
from agent.tools.read_url import read_url_tool
from agent.tools.services import Services
services = Services(may_connect=lambda address: address.is_loopback)
read_page = replace(read_url_tool(services), name="read_page")
"""
SECTION = "## {}\n\n{}\n\n- {}\n- [{}](https://example.org/{})\n\n| a | b |\n|---|---|\n| {} | **{}** |\n"


@dataclass(frozen=True)
class Errand:
    """A question, the model's one step for it, and what must come of them."""

    step: Say | None = None
    gives: str = ""  # is in the step's result, or with no step in the question as the model gets it
    text: str = "Please see to this."
    answer: str = ANSWER
    files: dict[str, bytes] = field(default_factory=dict)
    media: str = "document"  # as what Telegram carries the files
    heard: str = ""  # in them, by the transcriber
    images: int = 0  # that the model is shown
    made: Callable[[str, bytes], bool] | None = None  # judges the file that the person gets
    settings: dict = field(default_factory=dict)
    first_steps: list[Say] = field(default_factory=list)  # that lead up to `step`

    def script(self, scene):
        scene.lines.clear()
        scene.lines += filter(None, [*self.first_steps, self.step, Say(self.answer, chunk=2000)])
        scene.ears.script(*filter(None, [self.heard]))
        scene.told = None

    def check(self, scene, shown, files):
        assert scene.told and not scene.lines, f"The model was not asked to the end: {shown[-500:]!r}"
        last = scene.told.messages[-1]
        if self.step and self.images:  # they follow the result, in a message of their own
            last = [message for message in scene.told.messages if message.role == "tool"][-1]
        assert last.role == ("tool" if self.step else "user")
        expect(self.gives, last.text)
        expect(self.answer.split()[-1], shown)
        assert sum(message.images for message in scene.told.messages) == self.images, "wrong count of images"
        assert len(files) == bool(self.made), f"{len(files)} files came, after {last.text[:300]!r}"
        assert all(self.made(*file) for file in files.items()), "the file is wrong"


def _is_picture(_, data):
    return Image.open(io.BytesIO(data)).convert("L").size > (1, 1)


def _holds(secret):
    return lambda name, data: secret in "".join(parse(name, data).pages)


def plain(s, _):
    return Errand(gives=s.secret, text=" ".join(s.paragraphs(1, 30, "sentences", words=10)))


def long_answer(s, _):
    return Errand(answer="\n\n".join(f"**{s.words(2)}** {p}" for p in s.paragraphs(1, 30)))


def calculator(s, _):
    terms = [s.random.randint(1, 9999) for _ in range(s.count(2, 190, "terms", most=190))]
    return Errand(calls("calculator", expression="+".join(map(str, terms))), str(sum(terms)))


def get_weather(s, _):
    days = s.count(1, 15, "days", most=15)
    last = datetime.now(UTC) + timedelta(days - 1)
    return Errand(calls("get_weather", city="Sale", days=days), f"{last:%m-%d}" if days > 1 else "England")


def web_search(s, scene):
    found = reversed(s.paragraphs(3, 500, "results"))
    scene.web.index = [(KEY, f"{scene.web.url}/{n}", text) for n, text in enumerate(found)]
    return Errand(calls("web_search", query=KEY), s.secret)


def wikipedia(s, scene):
    scene.web.articles["en"] = {KEY: "\n".join(reversed(s.paragraphs(1, 100)))}
    return Errand(calls("wikipedia", query=KEY), s.secret)


def read_url(content_type, make):
    def case(s, scene):
        url = scene.web.page(f"/{s.random.getrandbits(32)}", make(s), content_type)
        tools = written(scene.folder / "reader", {"reader.py": LOCAL_READER})
        return Errand(calls("read_page", url=url), s.secret, f"Read {url}", settings={"TOOLS_DIR": tools})

    return case


def run_python(s, _):
    count, factor = s.count(10, 10**6, "steps"), s.random.randint(2, 999)
    code = f"sum(n * {factor} for n in range({count}))"
    return Errand(calls("run_python", code=code), str(factor * count * (count - 1) // 2))


def sum_of_rows(s, _):
    rows, step = s.rows(), calls("run_python", code="sum(row['units'] for row in rows('a.csv'))")
    return Errand(step, str(sum(row[3] for row in rows[1:])), files={"a.csv": samples.csv(rows)})


def sum_with_pandas(s, _):
    rows = s.rows()
    step = calls("run_python", code="import pandas\nint(pandas.read_csv('a.csv')['units'].sum())")
    return Errand(step, str(sum(row[3] for row in rows[1:])), files={"a.csv": samples.csv(rows)})


def made_by_code(code, made=None, images=0):
    """The code gets a table as `table`, and the word that its file must hold as `secret`."""

    def case(s, _):
        start = f"import pandas\ntable = pandas.read_csv('a.csv')\nsecret = {s.secret!r}\n"
        step = calls("run_python", code=start + code)
        files = {"a.csv": samples.csv(s.rows(3000))}
        return Errand(step, files=files, images=images, made=made or _holds(s.secret))

    return case


def send_file(name, make):
    return lambda s, _: Errand(calls("send_file", name=name, content=make(s)), made=_holds(s.secret))


def draw_chart(kind, large):
    def case(s, _):
        places = range(s.count(5, large, "values"))
        labels = [str(n) if kind in ("line", "scatter") else f"{s.words(1)} {n}" for n in places]
        series = [{"name": s.words(1), "values": [s.random.randint(1, 999) for _ in places]}]
        return Errand(calls("draw_chart", kind=kind, labels=labels, series=series), made=_is_picture)

    return case


def draw_picture(s, _):
    return Errand(calls("draw_picture", prompt=s.words(s.count(5, 150, "words", most=150))), made=_is_picture)


def read_document(s, _):
    pages = s.paragraphs(2, 200, "pages", words=400)
    return Errand(calls("read_document", page=len(pages)), s.secret, files={"a.pdf": samples.pdf(*pages)})


def use_skill(s, scene):
    bodies, skill = s.paragraphs(2, 300, "skills"), "---\nname: s{}\ndescription: {}\n---\n{}".format
    files = {f"s{n}/SKILL.md": skill(n, s.words(12), body) for n, body in enumerate(bodies, 1)}
    settings = {"SKILLS_DIR": written(scene.new_folder(), files)}
    return Errand(calls("use_skill", name=f"s{len(bodies)}"), s.secret, settings=settings)


def own_tools(s, scene):
    """Too many to list. The last is named by the secret."""
    about = s.paragraphs(150, 1000, "tools", words=12)
    names = [*(f"job_{n}" for n in range(len(about) - 1)), s.secret]
    source = '@tool(repeatable=True)\ndef {}(item: str, count: int = 1) -> str:\n    "{}"\n    return item\n'
    text = "\n".join(["from agent import tool", *map(source.format, names, about)])
    return {"TOOLS_DIR": written(scene.new_folder(), {"jobs.py": text})}


def read_result(s, scene):
    """The result is clipped to the model's context, and the secret stands at its end."""
    text = "\n".join(s.paragraphs(2, 400, "paragraphs", words=400))
    source = f'from agent import tool\n@tool\ndef report() -> str:\n    "Read."\n    return {text!r}'
    settings = {"TOOLS_DIR": written(scene.new_folder(), {"reports.py": source})}
    reading = calls("read_result", result=name_of(text), find=s.secret)
    return Errand(reading, s.secret, settings=settings, first_steps=[calls("report")])


def find_tools(s, scene):
    return Errand(calls("find_tools", query=KEY), s.secret, settings=own_tools(s, scene))


def mcp(step):
    """The server lists notes, of which the last is named by the secret and holds it."""

    async def case(s, scene):
        from mcp.server.mcpserver import MCPServer
        from mcp.server.mcpserver.resources import TextResource

        from tests.fakes.mcp_server import READS

        server, notes = MCPServer("notes", log_level="CRITICAL"), s.paragraphs(2, 500, "resources")
        for n, text in enumerate(reversed(notes)):
            server.add_resource(TextResource(uri=f"note://{n}", name=text[:40], text=text))
        server.add_tool(lambda: "\n".join(reversed(notes)), "everything", annotations=READS)
        url = await scene.stack.enter_async_context(serving(server.streamable_http_app()))
        config = json.dumps({"mcpServers": {"notes": {"url": f"{url}/mcp"}}})
        folder = written(scene.new_folder(), {"mcp.json": config})
        return Errand(step, s.secret, settings={"MCP_CONFIG": folder / "mcp.json"})

    return case


def web_api(s, scene):
    paths = {
        f"/op{n}": {"get": {"operationId": f"op{n}", "summary": text, "responses": {}}}
        for n, text in enumerate(s.paragraphs(2, 1000, "operations", words=12))
    }
    scene.web.page("/op0", json.dumps({"note": s.needle}), "application/json")
    spec = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    config = {"shop": {"spec": "spec.json", "base_url": scene.web.url}}
    folder = written(scene.new_folder(), {"spec.json": json.dumps(spec), "apis.json": json.dumps(config)})
    return Errand(calls("shop__op0"), s.secret, settings={"OPENAPI_CONFIG": folder / "apis.json"})


def document(name):
    """A long one is not shown whole, so the model searches it."""
    step = calls("read_document", search=KEY)
    return lambda s, _: Errand(step, s.secret, files={f"a.{name}": DOCUMENTS[name](s)})


def scan(s, _):
    pages = s.count(1, 4, "pages", most=4)
    return Errand(files={"a.pdf": samples.pdf(*[""] * pages)}, images=pages)


def image(kind, megapixels=12, media="document"):
    return lambda s, _: Errand(
        files={f"a.{kind.lower()}": s.picture(kind, megapixels)}, media=media, images=1
    )


def speech(media, start):
    def case(s, _):
        data = start + s.random.randbytes(s.count(10, 10_000, "kB", most=19_000) * 1000)
        return Errand(gives=s.secret, files={"a": data}, media=media, heard=s.text(1, 30))

    return case


def _report(s):
    texts = s.paragraphs(2, 200, "sections")
    return "\n".join(SECTION.format(s.words(3), text, *s.words(5).split()) for text in texts)


def _backwards(s):
    return list(reversed(s.paragraphs()))


def _page(s):
    return f"<html><body><article><p>{'</p><p>'.join(_backwards(s))}</p></article></body></html>"


MP4 = b"\0\0\0\x18ftypmp42"
ERRANDS = {
    "question": plain,
    "answer": long_answer,
    **{
        f"tool {case.__name__}": case
        for case in (calculator, get_weather, web_search, wikipedia, run_python, draw_picture)
    },
    **{f"tool {case.__name__}": case for case in (read_document, read_result, use_skill, find_tools)},
    "tool run_python rows": sum_of_rows,
    "tool run_python pandas": sum_with_pandas,
    "tool run_python xlsx": made_by_code("table.assign(note=secret).to_excel('out.xlsx')"),
    "tool run_python pdf": made_by_code(
        "from reportlab.platypus import SimpleDocTemplate, Table\n"
        "heading = Table([[secret, 'Отчёт', '报告']])\n"
        "SimpleDocTemplate('out.pdf').build([heading, Table(table.values.tolist())])"
    ),
    "tool run_python figure": made_by_code(
        "import matplotlib.pyplot as plt\ntable['units'].plot()\nplt.show()", _is_picture, images=1
    ),
    "tool read_url html": read_url("text/html", _page),
    "tool read_url text": read_url("text/plain", lambda s: "\n".join(_backwards(s))),
    "tool read_url pdf": read_url(
        "application/pdf", lambda s: samples.pdf(*reversed(s.paragraphs(2, 200, "pages", words=400)))
    ),
    **{f"tool send_file {end}": send_file(f"out.{end}", _report) for end in ("md", "docx")},
    **{
        f"tool send_file {end}": send_file(f"out.{end}", lambda s: samples.csv(s.rows(3000)).decode())
        for end in ("csv", "xlsx")
    },
    **{
        f"tool draw_chart {kind}": draw_chart(kind, large)
        for kind, large in {"bar": 500, "stacked_bar": 500, "line": 5000, "scatter": 5000, "pie": 500}.items()
    },
    "tool list_resources": mcp(calls("notes__list_resources", containing=KEY)),
    "tool read_resource": mcp(calls("notes__read_resource", uri="note://0")),
    "tool of an MCP server": mcp(calls("notes__everything")),
    "tool of a web API": web_api,
    **{f"file {name}": document(name) for name in DOCUMENTS},
    "file scanned pdf": scan,
    "file photo": image("JPEG", 5, "photo"),
    **{f"file {kind.lower()}": image(kind) for kind in ("JPEG", "WEBP")},
    **{f"file {kind.lower()}": image(kind, 4) for kind in ("PNG", "GIF", "BMP", "TIFF", "AVIF", "HEIF")},
    "file voice": speech("voice", b"OggS\0"),
    "file audio": speech("audio", b"ID3\3"),
    "file video": speech("video", MP4),
    "file video_note": speech("video_note", MP4),
}


def cases_for(perform):
    """`perform(scene, errand)` times one, and gives the text and the files that the person got."""

    async def case(make, scene, sample):
        errand = make(sample, scene)
        errand = await errand if inspect.isawaitable(errand) else errand
        errand.check(scene, *await perform(scene, errand))

    return {name: partial(case, make) for name, make in ERRANDS.items()}

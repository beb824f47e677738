"""Runs code in CPython, confined, in a folder with the conversation's files."""

from datetime import datetime, timedelta, tzinfo
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from tzlocal import get_localzone

from agent.context import clock
from agent.isolation.sandbox.client import Sandbox
from agent.isolation.sandbox.job import Job, SandboxError
from agent.tool import Context, Output, ToolError
from agent.tools.python import delivery, report
from agent.tools.python.folder import Folder
from agent.tools.python.functions import Functions

MAX_ERROR_CHARS = 2_000
MAX_NOTES_CHARS = 1_000
MAX_NAME_CHARS = 4_096  # names are gone through letter by letter, while other chats wait
ENDED_ITSELF = "The code ended its own process. Let it run to its end, or use sys.exit()."


class _Request(BaseModel):
    """What `python_environment` asks. The code can ask the same, in any order."""

    do: Literal["start", "read", "rows", "send_file", "draw_chart", "finish"]
    name: str = Field(default="", max_length=MAX_NAME_CHARS)
    sheet: str = Field(default="", max_length=MAX_NAME_CHARS)
    raw: bool = False
    values: str = ""  # as JSON
    written: list[str] = []
    notes: list[str] = []


class _Call:
    def __init__(self, context: Context) -> None:
        self.folder = Folder(context)
        self.functions = Functions(context)
        self.finished = False
        self.written: list[str] = []
        self.notes: list[str] = []

    async def answer(self, asked: Any) -> Any:
        try:
            request = _Request.model_validate(asked)
        except ValidationError:
            raise ToolError("These arguments cannot be passed.") from None
        match request.do:
            case "start":
                return {"stubs": self.folder.stub_sizes(), "functions": ["rows", *self.functions.makers]}
            case "read":
                return await self.folder.fetch(request.name)
            case "rows":
                return await self.functions.rows(request.name, request.sheet, request.raw)
            case "send_file" | "draw_chart":
                await self.functions.make(request.do, request.values, request.name)
            case "finish":
                self.finished = True
                self.written = request.written
                self.notes = request.notes
        return None


async def run(sandbox: Sandbox, code: str, context: Context) -> Output:
    call = _Call(context)
    job = Job(code, await call.folder.fill_for(code), _zone_name(context.timezone))
    try:
        outcome = await sandbox.run(job, call.answer)
    except SandboxError as error:
        raise ToolError(str(error)) from None
    changed = call.folder.changed(outcome.files, outcome.removed, call.written)
    notes = "\n".join([*call.notes, *call.folder.notes])[:MAX_NOTES_CHARS]
    if outcome.error or not call.finished:  # the folder may then hold stubs
        lines = [report.without_middle(outcome.error or ENDED_ITSELF, MAX_ERROR_CHARS), notes]
        if call.functions.made or changed:
            lines.append(report.NOTHING_SENT)
        raise report.failure(outcome.printed, lines, context.room)
    sent = await delivery.send(changed, code, call.folder, call.functions, context)
    kept = await delivery.keep(changed, outcome.removed, call.folder)
    return report.success(outcome.printed, [*call.functions.made, Output(notes), sent, kept], context.room)


def _zone_name(zone: tzinfo | None) -> str:
    """A zone with a name brings its summer time along. Any other is given as its present offset."""
    if name := clock.place(zone or get_localzone()):
        return name
    offset = datetime.now().astimezone(zone).utcoffset() or timedelta()
    hours, minutes = divmod(int(abs(offset).total_seconds()) // 60, 60)
    east, west = "+-" if offset >= timedelta() else "-+"
    return f"<{east}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}"  # POSIX counts hours to the west

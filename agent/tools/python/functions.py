"""Answers the functions that code can call in either interpreter: rows, send_file and draw_chart."""

from agent.guards.outputs import MAX_RESULT_FILES
from agent.tool import Context, Output, ToolError
from agent.tools.document import table
from agent.tools.files_and_charts import make_chart, make_file


class Functions:
    """Serves one run of code, and holds its files until it has ended well.

    The functions that `Context.env.switched_off` names are not offered.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self.makers = {"send_file", "draw_chart"} - set(getattr(context.env, "switched_off", ()))
        self.made: list[Output] = []
        self.tables: set[str] = set()  # that the code was given

    async def rows(self, name: str, sheet: str, raw: bool) -> str:
        """Returns a table as JSON, so that the event loop does no work for each row."""
        self._context.quotes("outside")
        found = await table(self._context, name, sheet, raw)
        self.tables.add(found)
        return found

    async def make(self, function: str, as_json: str, name: str) -> None:
        if function not in self.makers:
            raise ToolError("There is no such function.")
        if len(self.made) >= MAX_RESULT_FILES:
            raise ToolError(f"One run can send {MAX_RESULT_FILES} files.")
        if function == "send_file":
            self.made.append(await make_file(name, as_json))
        else:
            self.made.append(await make_chart(as_json))

"""send_file and draw_chart in the sandbox. What they make is held until the code has ended well."""

from typing import TYPE_CHECKING

from agent.guards.outputs import MAX_RESULT_FILES
from agent.tool import Context, Output, ToolError
from agent.tools.files_and_charts import make_chart, make_file

if TYPE_CHECKING:
    from pydantic_monty import ExternalResult

# Values cross as one string, as a table does on its way in.
AS_JSON = """
def _as_json(value):
    import datetime, decimal, json
    def plain(item):
        if isinstance(item, decimal.Decimal):
            return int(item) if item.is_finite() and item == int(item) else float(item)
        if isinstance(item, (datetime.date, datetime.time, datetime.timedelta)):
            return str(item)
        if isinstance(item, bytes):
            return item.decode()
        return list(item)
    def with_plain_keys(item):
        if isinstance(item, dict):
            return {str(key): with_plain_keys(inner) for key, inner in item.items()}
        return [with_plain_keys(inner) for inner in item] if isinstance(item, (list, tuple)) else item
    try:
        return json.dumps(value, default=plain, ensure_ascii=False)
    except TypeError:
        return json.dumps(with_plain_keys(value), default=plain, ensure_ascii=False)
"""
FUNCTIONS = {
    "send_file": """
def send_file(name, content):
    _make("send_file", _as_json(content), str(name))
""",
    "draw_chart": """
def draw_chart(kind, labels, series, title=""):
    _make("draw_chart", _as_json([kind, labels, series, title]))
""",
}


class Makers:
    """For one run of code. It lacks the functions that `Context.env.switched_off` names."""

    def __init__(self, context: Context) -> None:
        self.made: list[Output] = []
        self._offered = FUNCTIONS.keys() - getattr(context.env, "switched_off", ())

    def definitions(self, code: str) -> str:
        used = "".join(FUNCTIONS[name] for name in self._offered if name in code)
        return used and AS_JSON + used

    async def make(
        self, function: object = "", as_json: object = "", name: object = "", *_: object
    ) -> "ExternalResult":
        """The code may call this with anything."""
        if not (isinstance(function, str) and function in self._offered and isinstance(as_json, str)):
            return {"exception": NameError("There is no such function.")}
        try:
            if len(self.made) >= MAX_RESULT_FILES:
                raise ToolError(f"One run can send {MAX_RESULT_FILES} files.")
            making = make_file(str(name), as_json) if function == "send_file" else make_chart(as_json)
            self.made.append(await making)
        except ToolError as error:
            return {"exception": ValueError(str(error))}
        return {"return_value": None}

    def beside(self, text: str) -> str | Output:
        texts = filter(None, [text, *(output.text for output in self.made)])
        return Output(
            "\n".join(texts), tuple(file for output in self.made for file in output.files)
        ).plainest()

"""Works out a workbook's formulas, and saves the values in it.

openpyxl saves no values, and XlsxWriter saves zeros. A preview, a protected view and pandas show just that.
Call this through `agent.isolation.isolated`.
"""

from base64 import b64encode

from agent.outgoing.workbooks import array_cells

SHOWN_CELLS = 3
SHOWN_CHARS = 200


def with_values(data: bytes) -> tuple[str | None, str]:
    """Returns the workbook in base64, or None if it is better left alone, and what the model should know."""
    import formualizer  # here, so that only the child loads it

    try:
        result = formualizer.recalculate_xlsx_bytes(data)
    except OSError as error:
        return None, str(error)[:SHOWN_CHARS]
    summary = result["summary"]
    if unknown := summary["unknown_functions"]:
        return None, f"{unknown[0]['name'][:SHOWN_CHARS]} cannot be worked out here"
    if array_cells(result["bytes"]) != array_cells(data):  # Excel gives such a formula another meaning
        return None, "a formula gives several cells, and is not written as an array formula"
    errors = [
        f"{error} in {found['count']} of them, such as {', '.join(found['locations'][:SHOWN_CELLS])}"
        for error, found in summary.get("error_summary", {}).items()
    ]
    return b64encode(result["bytes"]).decode(), "; ".join(errors)

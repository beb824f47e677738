"""The short form of benchmarks/everything."""

from benchmarks.everything import questions
from benchmarks.everything.coverage import untimed
from benchmarks.everything.run import INTERFACES, measure


def test_every_command_tool_and_format_has_a_case():
    cases = [name for cases in INTERFACES.values() for name in cases]
    assert untimed(cases) == []
    gone = ("/export", "thinkaloud backup", "tool draw_picture", "file odt")
    assert untimed([name for name in cases if name not in gone]) == sorted(gone)


async def test_a_right_result_is_timed_and_an_error_is_not(monkeypatch):
    monkeypatch.setattr(questions, "KEY", "absent")
    rows, failed = await measure("library tool (calculator|find_tools)", seed=1, scale=0.1)
    assert [row.name for row in rows] == ["tool calculator"] and failed == ["library tool find_tools"]

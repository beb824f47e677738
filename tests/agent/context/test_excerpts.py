import re

import pytest

from agent import Agent, tool
from agent.calls import MAX_RESULT_CHARS
from agent.context import window
from agent.testing import ScriptedModel, calling
from agent.tool import Output
from agent.transcript import Question, Reply, Result, last_turn

HANDBOOK = "".join(f"line {n} of the handbook\n" for n in range(40_000)) + "THE END"


def giving(text, **declared):
    @tool(repeatable=True, **declared)
    def handbook() -> str:
        """Read."""
        return text

    return handbook


def counts(message):
    """The characters that a message shows of its result, and those that it says are missing."""
    shown, missing = re.fullmatch(r"(?s)(.*?)\n\[clipped: (\d+) more characters\].*", message.text).groups()
    return len(shown), int(missing)


async def clipped(text, context=128_000, **declared):
    transcript = []
    model = ScriptedModel(calling("handbook"), "Long.", context=context)
    await Agent(model, [giving(text, **declared)]).ask("Read it", transcript)
    return transcript, model.requests


async def read_on(transcript, request, **arguments):
    name, start = re.search(r'result="(\w+)", start=(\d+)', request.messages[-1].text).groups()
    call = calling("read_result", **{"result": name, "start": int(start)} | arguments)
    model = ScriptedModel(call, "Done.", context=128_000)
    await Agent(model).ask("Go on", transcript)
    return last_turn(transcript).steps[0].results["call_1"]


@pytest.mark.parametrize("context", [8_000, 128_000])
@pytest.mark.parametrize(
    "text", [HANDBOOK, "字" * (MAX_RESULT_CHARS + 999)], ids=["kept", "too long to keep"]
)
async def test_the_note_counts_all_that_is_missing_however_often_it_is_clipped(text, context):
    _, requests = await clipped(text, context)
    assert sum(counts(requests[-1].messages[-1])) == len(text)
    assert sum(counts(window.refit(requests[-1].messages, 1_000)[-1])) == len(text)


async def test_the_tool_is_listed_only_beside_a_clipped_result():
    _, (first, second) = await clipped(HANDBOOK)
    assert [[each.name for each in request.tools] for request in (first, second)] == [
        ["handbook"],
        ["handbook", "read_result"],
    ]


async def test_the_rest_is_read_from_where_the_note_says_and_keeps_its_trust():
    transcript, requests = await clipped(HANDBOOK, trust="outside")
    shown, _ = counts(requests[-1].messages[-1])
    rest = await read_on(transcript, requests[-1])
    assert len(rest.text) > 10_000 and HANDBOOK[shown:].startswith(rest.text)
    assert f"start={shown + len(rest.text)}" in rest.note and rest.trust == "outside"


@pytest.mark.parametrize("arguments", [{"find": "the end"}, {"start": -20}])
async def test_the_end_is_one_call_away(arguments):
    transcript, requests = await clipped(HANDBOOK)
    end = await read_on(transcript, requests[-1], **arguments)
    assert end.text.endswith("39999 of the handbook\nTHE END"[-20:]) and end.note == "[That is its end.]"


async def test_what_was_too_long_to_keep_is_not_passed_off_as_the_end():
    transcript, requests = await clipped("x" * (MAX_RESULT_CHARS + 7))
    assert "7 more characters" in (await read_on(transcript, requests[-1], start=-5)).note


async def test_words_are_found_after_letters_that_grow_in_lower_case():
    transcript, requests = await clipped("İzmir, İstanbul\n" * 20_000 + "THE END" + "." * 100)
    assert "THE END" in (await read_on(transcript, requests[-1], find="the end")).text


async def test_the_end_of_one_page_is_not_passed_off_as_the_end_of_all():
    transcript, requests = await clipped(Output(HANDBOOK, note="[For more, ask for page 2.]"))
    assert "page 2" in (await read_on(transcript, requests[-1], start=-5)).note


async def test_the_note_of_a_cut_is_no_part_of_an_answer_that_copies_it():
    transcript, requests = await clipped(HANDBOOK)
    copied = requests[-1].messages[-1].text
    shown, _ = counts(requests[-1].messages[-1])
    assert await Agent(ScriptedModel(copied)).ask("Quote it", transcript) == f"{HANDBOOK[:shown]}\n…"


async def test_a_name_that_is_made_up_is_refused():
    transcript, requests = await clipped(HANDBOOK)
    assert (await read_on(transcript, requests[-1], result="r0")).failed


async def test_a_note_that_the_model_copies_is_no_part_of_its_answer():
    question = Question("Translate", time="Friday 2027-01-01 13:02 UTC")
    note = "[The user gets the file 'a.txt'.]"
    transcript = [question, calling("send"), Result("call_1", "", note=note)]
    copies = Reply("(This was not answered.)"), f"Voilà.\n{note}\n[Local time: {question.time}]"
    async for _ in Agent(ScriptedModel(*copies)).run(transcript):
        pass
    assert last_turn(transcript).answer.text == "Voilà."

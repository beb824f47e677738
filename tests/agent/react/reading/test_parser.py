import asyncio
import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.react.reading.parser import parse
from agent.react.reading.scanner import Scanner
from agent.transcript import Delta, dumps, loads
from tests.agent.react.kit import TOOLS, Chunked, hear, reading

# Model-written and model-labelled. `source` names a public report of that kind of reply.
ROWS = [
    json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()
]


def allowed(expect):
    if "either" in expect:
        return [one for option in expect["either"] for one in allowed(option)]
    if "calls" in expect:
        return [[(call["tool"], call["arguments"]) for call in expect["calls"]]]
    return [expect.get("answer", "repair")]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["kind"])
async def test_collected_replies_are_read_rightly_whole_or_by_the_character(row):
    for chunks in ([row["output"]], list(row["output"])):
        reply, shown = await hear(Chunked(chunks))
        assert reading(reply) in allowed(row["expect"])
        answer = "" if reply.calls or reply.problem else reply.text
        assert shown["text"].strip() == (answer if row["kind"] not in ("json-blob", "pseudo-action") else "")


@pytest.mark.parametrize(
    "written",
    [
        "Thought: I know.\nFinal Answer: Final Answer: Rome",
        "Final Answer:\n**Final Answer:** Rome",
        "Action: Final Answer\nAction Input: Final Answer: Rome",
    ],
)
async def test_a_label_that_comes_twice_stays_out_of_the_answer(written):
    reply, shown = await hear(Chunked(list(written)))
    assert reading(reply) == "Rome" and shown["text"].strip() in ("Rome", "")


@pytest.mark.parametrize(
    ("label", "answer"),
    [
        ("Final Answer: ", "Thought: pensée\nDream: rêve"),
        ("Final Answer:\n", "**Thought:** I always fail.\n**Answer:** Not true."),
        ("", "Action output: the build failed."),
    ],
)
def test_an_answer_may_open_with_a_word_of_the_protocol(label, answer):
    assert reading(parse(label + answer, TOOLS)) == answer


CODE = "class Step:\n    action: str\n\nanswer: int = 1\n# Thought: none\nprint(answer)"


@pytest.mark.parametrize(
    ("tool", "written", "arguments"),
    [
        *(
            ("add", text, {"numbers": [1, 2, 3]})
            for text in [
                "1,2,3",
                "1 2 3",
                "[1, 2, 3]",
                '"1, 2, 3"',
                "numbers=[1,2,3]",
                "[\n1,\n2,\n3\n]",
                "1\n2\n3",
            ]
        ),
        ("add", "-1.5", {"numbers": [-1.5]}),
        ("add", '{"numbers": "1,2"}', {"numbers": [1, 2]}),
        *(
            ("run_python", code, {"code": code})
            for code in [CODE, "x=5", 'code = "a"\nprint(code)', '"a".upper()']
        ),
        ("run_python", f"\n```python\n{CODE}\n```\nThat will do it.", {"code": CODE}),
        ("run_python", '{"code": "a = 1\nprint(a)"}', {"code": "a = 1\nprint(a)"}),
        ("calculator", "1,000", {"expression": "1,000"}),
        ("calculator", "`2 ** 3`", {"expression": "2 ** 3"}),
        ("calculator", '{"expression": 12}', {"expression": "12"}),
        ("get_weather", "Paris, Texas", {"city": "Paris, Texas"}),
        ("get_weather", "'s-Hertogenbosch", {"city": "'s-Hertogenbosch"}),
        ("get_weather", "city: Cape Town\ndays: 4", {"city": "Cape Town", "days": 4}),
        ("get_weather", "Paris, Texas, days=2", {"city": "Paris, Texas", "days": 2}),
        ("calculator", '{"expression": 273 / (6 + 1)}', {"expression": "273 / (6 + 1)"}),
        ("get_weather", '"Oslo", 2', {"city": "Oslo", "days": 2}),
        ("get_weather", '{"city": "Oslo"} Observation: sunny', {"city": "Oslo"}),
        ("get_weather", "Oslo\n**Observation:** sunny", {"city": "Oslo"}),
        ("get_weather", "Oslo\nAction Output: sunny", {"city": "Oslo"}),
        ("convert", "{'amount': '2', 'unit': 'm', 'exact': true}", {"amount": 2, "unit": "m", "exact": True}),
        ("clock", "None", {}),
        ("calculator", "```\nsqrt(2)\n+ pi\n```", {"expression": "sqrt(2)\n+ pi"}),
        ("run_python", 'run_python(print("1) first"))', {"code": 'print("1) first")'}),
        *(
            ("get_weather", text, {"city": "Oslo", "days": 3})
            for text in [
                "City: Oslo\nDays: 3",
                'city="Oslo" days=3',
                "city=Oslo; days=3",
                '(city="Oslo", days=3)',
                'get_weather("Oslo", 3)',
                '```json {"city": "Oslo", "days": 3}```',
                json.dumps('{"city": "Oslo", "days": 3}'),
            ]
        ),
        *(
            ("get_weather", text, {"city": "Oslo"})
            for text in ["“Oslo”", "Oslo\n\n**Final Answer:** sunny", "Oslo\n观察结果：晴"]
        ),
        ("run_python", "x = 1\n# Final Answer: x\nx", {"code": "x = 1\n# Final Answer: x\nx"}),
    ],
)
def test_input_is_read_by_the_schema(tool, written, arguments):
    assert reading(parse(f"Action: {tool}\nAction Input: {written}", TOOLS)) == [(tool, arguments)]


@pytest.mark.parametrize(
    "text",
    [
        "Thought: I multiply. Action: calculator Action Input: 2*3",
        "```\nThought: I multiply.\nAction: calculator\nAction Input: 2*3\n```",
        "**Thought**: I multiply.\n**Action**: **calculator**\n**Input**: 2*3",
        "Thought: I multiply.\nAction: calculator(2*3)\nObservation: 7",
        "Thought: I multiply.\nAction: calculator\nAction Input: 2*3\nFinal Answer: 7",
        "Thought: I multiply.\nAction: calculator[2*3]\nThought: So 7.\nAction: add[7,1]",
        'I multiply. <tool_call>{"name": "calculator", "arguments": {"expression": "2*3"}}</tool_call>',
        '{"thought": "I multiply.", "action": "calculator", "action_input": "2*3"}',
        "*Thought:* I multiply.\n*Action:* calculator\n*Action Input:* 2*3",
        "**Thought: I multiply.**\n**Action: calculator**\n**Action Input: 2*3**",
        "### Thought\nI multiply.\n### Action\ncalculator\n### Action Input\n2*3",
    ],
)
def test_other_ways_of_writing_a_call(text):
    reply = parse(text, TOOLS)
    assert (reply.text, reading(reply)) == ("I multiply.", [("calculator", {"expression": "2*3"})])


@pytest.mark.parametrize(
    "text",
    [
        "Action: convert\nAction Input: 3, m",
        'Action: get_weather\nAction Input: {"town": "Oslo"}',
        'Action: get_weather\nAction Input: {"city": "Oslo"}, {"city": "Bergen"}',
        "Action: get_weather\nAction Input: city=Oslo, city=Bergen",
        'Action: calculator\nAction Input: "1450 + 9',
        "Action: run_python\nAction Input: ```python\nprint(1",
        'Action: add\nAction Input: {"numbers": [NaN]}',
        'Action: calculator\nAction Input: {"expression": "\\ud800"}',
        "Action: add\nAction Input: " + '{"a":' * 5000,
        "Thought: I look it up.\nObservation: 42\nFinal Answer: 42",
        "Action: search\nFinal Answer: 42",
        "Thought: Done.\nFinal Answer:",
        '{"action": "search", "action_input": "x"}',
        '{"thought": "I multiply.", "action": "calcul',
        "Action: get_weather\nAction Input: Oslo\n\nI will wait for the result.",
        "Action: get_weather\nAction Input: Oslo Observation: sunny",
        'Action: get_weather\nAction Input: location="Oslo"',
        'Action: get_weather\nAction Input: city="Oslo", unit="C"',
        "Action: get_weather[Oslo], get_weather[Rome]",
        "Action: get_weather(city='Oslo') and get_weather(city='Rome')",
        "Action: add\nAction Input: 1,200, 2,500",
        "Action: add\nAction Input: 1,000",
        "I need the rate.\nAction: exchange[JPY]\nObservation: 150\nFinal Answer: 150",
        "Nothing is needed.\nAction: None",
        "Final Answer:\nThought: I multiply.\nAction: calculator\nAction Input: 2*3",
    ],
    ids=lambda text: text[:60],
)
def test_what_would_need_a_guess_goes_back(text):
    reply = parse(text, TOOLS)
    assert (reply.text, reply.calls) == (text, ())
    assert "Final Answer" in reply.problem


@pytest.mark.parametrize("label", ["", "Thought: Easy.\nFinal Answer: "])
@pytest.mark.parametrize(
    "answer",
    [
        "A quiz.\nQuestion: What is 2+2?\nAnswer: 4\n\nQuestion: And 3+3?\n\nAnswer: 6",
        "Minutes\nAction: Priya books the room\nAction: Tom orders lunch\nThat is all.",
        "The report.\nObservation: the water turned blue.\nInput: 5 g of salt",
        "Like so:\n````\n```\nThought: a\nFinal Answer: b\n```\n````\nDone.",
        '{"name": "Eve", "arguments": ["for", "against"]}',
        '```json\n{"name": "calculator", "arguments": {"expression": "1"}}\n```\nThat is how a call looks.',
        "## Action\n- Die Hard\n\n## Comedy\n- Airplane",
        '{"Action": "s3:GetObject", "Effect": "Allow"}',
        'The payload:\n{"action": "finish", "input": "job-42"}',
        "**42** it is",
        "42",
    ],
)
async def test_an_answer_that_looks_like_protocol_stays_whole(label, answer):
    reply, _ = await hear(Chunked(list(label + answer)))
    assert reading(reply) == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Thought: I know. Final Answer: 4", "4"),
        ("Two and two make four.\nFinal Answer: 4", "4"),
        ("Thought: I know.\nAnswer: 4", "4"),
        ("Thought: No tool.\nAction: None\nAction Input: N/A\nFinal Answer: 4", "4"),
        ("Final Answer: 4\nThought: Done.\nFinal Answer: 4", "4"),
        ("Final Answer: 4\nAction: calculator\nAction Input: 2+2", "4"),
        ("**Final Answer: 4**", "**4**"),
        ("Action: Finish[4]", "4"),
        (
            "Final Answer: 4\nThought: Hm.\nAction: add(2,2)\nObservation: 5\nThought: So.\nFinal Answer: 5",
            "4",
        ),
        ("Final Answer: Tom has 18.\n\nFinal Answer: 18", "Tom has 18.\n\n 18"),
        ("Final Answer: The result is:\nFinal Answer: 18", "The result is:\n 18"),
        (json.dumps({"action": "Final Answer", "action_input": '"C:\\new"'}), '"C:\\new"'),
        ("*Final Answer:* 4", "4"),
        ("***Final Answer:*** 4", "4"),
        ("**Thought**\nI know.\n\n**Final Answer**\n4", "4"),
        ('Action: Final Answer\nAction Input: "4"', "4"),
        ('Action: final_answer(answer="4")', "4"),
        ("Action: None (no tool is needed)\nFinal Answer: 4", "4"),
        ("Final Answer: 4\nThought: I check.\nAction: calculator\nAction Input: 2+2", "4"),
        ("Thought: I know.\n**Final Answer:** 4\n\nQuestion: Next?\nThought: Hm.", "4"),
        ("```\nThought: I know.\nFinal Answer: 4\n```", "4"),
        (
            "Final Answer: Steps:\n1. Thought: plan\n2. Action: act",
            "Steps:\n1. Thought: plan\n2. Action: act",
        ),
    ],
)
def test_labels_stay_out_of_the_answer(text, answer):
    assert reading(parse(text, TOOLS)) == answer


@pytest.mark.parametrize(
    "answer",
    [
        "Situation: a meeting\nThought: I will fail",
        "A worksheet.\nThought: I will fail\nAction: prepare one slide",
        "A diary entry.\nSituation: a meeting\nThought: I will fail\nFeeling: anxious",
        "Two entries.\nThought: I fail\nFeeling: sad\n\nThought: I try\nFeeling: calm",
        "The format is:\n\nThought: why\nAction: a tool\nAction Input: its input\nFinal Answer: the end",
    ],
)
async def test_a_thought_may_be_part_of_an_answer(answer):
    reply, shown = await hear(Chunked(list(f"Thought: Easy.\nFinal Answer: {answer}")))
    assert reading(reply) == shown["text"] == answer


OSLO, ROME = (json.dumps({"name": "get_weather", "arguments": {"city": city}}) for city in ("Oslo", "Rome"))


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize("opening", ["", "I will look.\n"])
@pytest.mark.parametrize(
    "calls",
    [
        f"{OSLO}\n{ROME}",
        f"[TOOL_CALLS][{OSLO}, {ROME}]",
        f"<tool_call>{OSLO}</tool_call><tool_call>{ROME}</tool_call>",
        '<function=get_weather>{"city": "Oslo"}</function><function=get_weather>{"city": "Rome"}</function>',
        "".join(
            f"<tool_call>\n<function=get_weather>\n<parameter=city>\n{city}\n</parameter>\n</function>\n</tool_call>\n"
            for city in ("Oslo", "Rome")
        ),
        "1. Action: get_weather\n   Action Input: Oslo\n2. Action: get_weather\n   Action Input: Rome",
    ],
)
async def test_every_call_that_is_written_as_text_is_read(protocol, opening, calls):
    reply, _ = await hear(Chunked(list(opening + calls)), protocol)
    assert reading(reply) == [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Rome"})]
    assert reply.text == opening.strip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Let me look:<tool_call>{OSLO}</tool_call>", [("get_weather", {"city": "Oslo"})]),
        (f"I will look.\n<tool_call>{OSLO[:-1]}</tool_call>", "repair"),
        (f"A call looks like this:\n```json\n{OSLO}\n```", None),
        (f"A call looks like this:\n{OSLO}\nIt has a name.", None),
        ("Qwen wraps get_weather in <tool_call> and </tool_call>", None),
    ],
)
async def test_a_native_model_may_talk_about_a_call_without_making_it(text, expected):
    reply, _ = await hear(Chunked([text]), "native")
    assert reading(reply) == (expected or text)


async def test_backticks_in_a_sentence_do_not_hide_the_end_of_reasoning():
    reply, _ = await hear(Chunked(list("I should use ``` fences.\n</think>\n\nHere it is.")), "native")
    assert reading(reply) == "Here it is."


def test_words_are_shown_as_they_come():
    scanner = Scanner()
    assert scanner.feed("Thought: We") == [Delta("thought", "We")]
    assert scanner.feed(" know\nFinal Ans") == [Delta("thought", " know\n")]
    assert scanner.feed("wer: Yes") == [Delta("text", "Yes")]


FRAGMENTS = [
    "Thought:", "Action:", "Action Input:", "Observation:", "Final Answer:", "Question:", "思考：",
    "<tool_call>", "calculator", "add", "None", "\n", "\n", "\r\n", " ", ". ", "**", "```", *'{}[]()"', "1,2",
    '{"city": "Oslo"}', '{"action": ', "city=", "\nAction: add\nAction Input: ",
    "\nAction: get_weather\nAction Input: ", "\nFinal Answer: ", "\nThought: ", "### Thought\n", "*", ":",
    "<function=add>", "</function>",
]  # fmt: skip
replies = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=16).map("".join)
cuts = st.lists(st.integers(0, 150), max_size=12)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def cut(text, points):
    return [text[start:end] for start, end in pairwise([0, *sorted(points), None])]


@seeded
@given(replies, cuts)
def test_any_reply_in_any_chunks_gives_one_storable_result(text, points):
    whole, shown_whole = asyncio.run(hear(Chunked([text])))
    pieces, shown_in_pieces = asyncio.run(hear(Chunked(cut(text, points))))
    assert (reading(pieces), shown_in_pieces) == (reading(whole), shown_whole)
    assert whole.calls or whole.problem or whole.text.strip()
    assert loads(dumps([whole])) == [whole]


words = st.text("abc 12,", min_size=1).map(lambda text: f"x{text}y")
styles = st.sampled_from(["{}: ", "**{}:** ", "**{}**: ", "### {}:\n", "{}：", "1. {}: ", "{} 2: "])


@seeded
@given(words, words, styles, st.booleans(), st.booleans(), cuts)
def test_only_the_answer_is_ever_streamed_as_text(thought, answer, style, lower, goes_on, points):
    parts = [
        ("Thought", thought),
        ("Final Answer", answer),
        *[("Question", "more"), ("Thought", "on")] * goes_on,
    ]
    text = "\n".join(style.format(label.lower() if lower else label) + body for label, body in parts)
    scanner = Scanner()
    deltas = [delta for chunk in cut(text, points) for delta in scanner.feed(chunk)] + scanner.finish()
    assert "".join(d.text for d in deltas if d.channel == "text").strip() == answer
    assert "".join(d.text for d in deltas if d.channel == "thought").strip() == thought

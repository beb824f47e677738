"""The protocol for small models. One request chooses the next step, and another writes the answer.

The first is held to a schema, and nothing that the model writes in it is ever the answer. The second has no
tools in view. Start at `stream`.
"""

import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from agent import ranking
from agent.context import window
from agent.model import Message, Model, Piece, Request
from agent.react.answering import add_usage, answer_apart
from agent.react.exchanges import (
    Exchange,
    exchanges,
    figures,
    is_story,
    tight_json,
    unused_figures,
)
from agent.react.reading.markup import leading_calls
from agent.react.reading.parser import parse
from agent.react.signatures import describe, fields_of, referred_to
from agent.text.lengths import fitting_chars
from agent.tool import Arguments, Context, Example, FormExample, Tool, Use
from agent.tools.ask_user import ask_user
from agent.transcript import Call, Delta, Question, Reply, Restart, Usage

EARLIER_TURNS = 2  # that are shown before the present one
EARLIER_TOKENS = 150  # of each text in them
OWN_EXAMPLES = 3
FEW_TOOLS = 4  # with no more than these, the examples of all are shown
MAX_TOKENS = 1_500  # enough for a program as an argument
MIN_LIKENESS = 0.12  # of a question and a tool; one word in common with a long story is chance
MAX_REFERENCES = 3  # followed one within another
THOUGHT_CHARS = 120
CUT_OFF = "Your call was cut off, and was not made."
RULE = (
    "Reply with the one function call that the request needs next. "
    "Look data up first, then calculate with it. Never make up a value."
)


async def _never_run(arguments: Arguments, context: Context) -> str:
    raise NotImplementedError


def _pretend(name: str, description: str, *strings: str) -> Tool:
    """Make a function that is only shown to the model, with parameters that are all strings."""
    properties = {name: {"type": "string"} for name in strings}
    return Tool(name, description, {"properties": properties, "required": list(strings)}, _never_run)


# A small model picks a function by what it is about, and never picks "none". So answering is functions too.
ANSWER = _pretend("answer", "Answer from general knowledge, chat, or report the results.")
WRITE = _pretend("write", "Write, rewrite, draft, fix or translate text or code.")
SOLVE = _pretend("solve", "Solve a story problem or a puzzle that takes several steps of reasoning.")
ENDINGS = (ANSWER, WRITE, SOLVE)


PRICE = _pretend("part_price", "The price of a spare part.", "part")


def _price_use(part: str, dollars: int) -> Use:
    return Use(f"I need the price of a {part}.", PRICE.name, {"part": part}, f"{dollars} dollars")


def _sum_use(thought: str, expression: str, result: int) -> Use:
    return Use(thought, "calculator", {"expression": expression}, str(result))


EXAMPLES = [
    Exchange("Write a haiku about rain.", ending=WRITE.name, hint=WRITE),
    Exchange(
        "A hall has 8214 shelves of 377 jars. How many jars is that?",
        [_sum_use("I multiply shelves by jars.", "8214*377", 3096678)],
    ),
    Exchange(
        "Ann bakes 12 pies. Bo bakes twice as many, but drops 5. They sell half of all. How many are left?",
        ending=SOLVE.name,
        hint=SOLVE,
    ),
    Exchange(
        "We buy 290 hinges. What is the price for all?",
        [_price_use("hinge", 58), _sum_use("Now I multiply by 290.", "290*58", 16820)],
        hint=PRICE,
    ),
    Exchange("Name three rivers of Europe."),
    Exchange(
        "How much dearer is a valve than a fan?",
        [_price_use("valve", 73), _price_use("fan", 15), _sum_use("Now I subtract.", "73-15", 58)],
    ),
    Exchange(
        "Kim walks for 2 hours on Monday and 3 times as long on Friday. She rests 15 minutes each hour. "
        "If she covers 4 miles an hour, how far does she go?",
        ending=SOLVE.name,
        hint=SOLVE,
    ),
    Exchange(
        "My box is 31 kg and his is 4 heavier: how heavy is his, and is the price of a pump high?",
        [_sum_use("First I add.", "31+4", 35), _price_use("pump", 410)],
        hint=PRICE,
    ),
    Exchange("Good evening!"),
    Exchange("Who discovered penicillin?"),
]


async def stream(model: Model, request: Request) -> AsyncGenerator[Piece, None]:
    """Yield the call that the model chooses. If it chooses no new one, have the answer written."""
    present = exchanges(request.messages)[-1]
    spent = Usage()
    pressed: Tool | None = None
    limit: int | None = MAX_TOKENS
    while not request.last_chance:
        raw = Reply()
        choice = replace(_choice_request(request, pressed), max_tokens=limit)
        async with aclosing(model.stream(choice)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    raw = piece
                elif isinstance(piece, Restart) or piece.channel == "reasoning":
                    yield piece
        spent = add_usage(spent, raw.usage)
        if raw.cut_off and not raw.text and limit:  # it thinks regardless, and has yet to choose
            limit = None
            yield Restart()
            continue
        read = parse(raw.text, request.tools)
        if read.calls and _worth_making(read.calls[0], request, present, pressed=bool(pressed)):
            yield Delta("thought", read.text)
            yield Reply(read.text, read.calls[:1], raw.reasoning, model=raw.model, usage=spent)
            return
        if raw.cut_off and not pressed and any(f'"{tool.name}"' in raw.text for tool in request.tools):
            # Or the answer might claim that it was done.
            yield replace(raw, problem=CUT_OFF, usage=spent)
            return
        known = {tool.name for tool in [*request.tools, *ENDINGS]}
        if "find_tools" in known and any(
            call.name not in known for call in leading_calls(raw.text, alone=True)
        ):
            # It may be a tool that is not listed, which the loop will look up.
            yield replace(raw, problem="There is no such function.", usage=spent)
            return
        if pressed:
            break
        pressed = _tool_to_press(request, present)
        if not pressed:
            break
    async with aclosing(answer_apart(model, request, spent)) as pieces:
        async for piece in pieces:
            yield piece


def _worth_making(call: Call, request: Request, present: Exchange, pressed: bool) -> bool:
    """A call must be new and not copy the examples. One that we pressed for must take two unused figures."""
    repeats = any(use.tool == call.tool and use.arguments == call.arguments for use in present.uses)
    if repeats or _copies_example_figure(call, request):
        return False
    taken = set(figures(str(call.arguments))) & set(unused_figures(present.asked, present.uses))
    return not pressed or len(taken) > 1


def _tool_to_press(request: Request, present: Exchange) -> Tool | None:
    """Return the tool for one more call, as a small model tends to do the last sum in its head.

    That takes two figures that it has not used, and a tool for arithmetic that changes nothing.
    """
    if not present.uses or present.delivered or len(unused_figures(present.asked, present.uses)) < 2:
        return None
    harmless = [tool for tool in request.tools if tool.writes is False and tool.trust == "model"]
    return likeliest_tool("arithmetic", harmless)


def _endings(request: Request) -> list[Tool]:
    taken = {tool.name for tool in request.tools}
    return [ending for ending in ENDINGS if ending.name not in taken]


def _choice_request(request: Request, pressed: Tool | None = None) -> Request:
    """Make the request that chooses the next step. With `pressed`, that tool must be called.

    What changes least comes first, for the server's cache.
    """
    endings = _endings(request)
    listed = [*request.tools, *endings]
    *earlier, present = exchanges(request.messages)
    present.ending = None
    present.hint = _hint(present.asked, listed, request)

    messages: list[Message] = []
    for example in [*EXAMPLES, *_own_examples(request.tools, present.hint)]:
        messages += _as_messages(example)
    preface = ""
    for exchange in [*map(_shortened, earlier[-EARLIER_TURNS:]), present]:
        messages += _as_messages(exchange, preface)
        preface = f"You answered: {exchange.answer}\n\n"

    allowed = _allowed_tools(request.tools, present)
    last_text = messages[-1].text
    due = likeliest_tool(present.asked, allowed) if present.delivered else None
    if due:
        last_text += f"\nThat part is done and sent. For the rest, you have {describe([due])}"
    if pressed:
        last_text += "\nCalculate with those."
        schema = one_call([pressed], [])
    else:
        schema = one_call(allowed, [ending.name for ending in endings])
    messages[-1] = replace(messages[-1], text=last_text)
    system = _system_prompt(request, listed)
    return Request(system, messages, temperature=0, json_schema=schema, may_think=False)


def _system_prompt(request: Request, listed: Sequence[Tool]) -> str:
    opening = request.messages[window.present_start(request.messages)]
    # Only the day is given, since the minute would cost the cache of all that follows.
    day = " ".join(opening.time.split()[:2]) if isinstance(opening, Question) else ""
    today = f"Today is {day}." if day else ""
    parts = [request.system, today, f"You have these functions:\n{describe(listed)}", RULE]
    return "\n\n".join(filter(None, parts))


def _allowed_tools(tools: Sequence[Tool], present: Exchange) -> list[Tool]:
    """Return the tools that the next step may call, without those that would lead a small model astray."""
    # Once it has sent a chart, it would go on to send variations of it, and forget the rest.
    allowed = [tool for tool in tools if tool.name not in present.delivered]
    # It would hand any question back to the person.
    allowed = [tool for tool in allowed if tool.name != ask_user.name or tool is present.hint]
    # It might start with a neighbour of the tool that plainly fits. Those that search or compute stay.
    if present.hint and not present.uses:
        asked = _question_terms(present.asked)
        if len(asked & _tool_terms(present.hint)) >= 2:
            allowed = [tool for tool in allowed if tool.trust != "unknown" or asked & _tool_terms(tool)]
    return allowed


def _copies_example_figure(call: Call, request: Request) -> bool:
    """Whether the call has a figure from the examples that the conversation does not have."""
    suspect = EXAMPLE_FIGURES.intersection(figures(tight_json(call.arguments), grouped=False))
    return any(all(figure not in figures(m.text) for m in request.messages) for figure in suspect)


def _hint(asked: str, listed: Sequence[Tool], request: Request) -> Tool | None:
    """Pick the tool to remind the model of: by a search, by the kind of question, or by the instructions."""
    for tool in request.tools:
        if tool.name == request.likeliest:
            return tool
    if match := likeliest_tool(asked, listed):
        return match
    if is_story(asked) and SOLVE in listed:
        return SOLVE
    return next((tool for tool in request.tools if "_" in tool.name and tool.name in request.system), None)


def likeliest_tool(text: str, tools: Sequence[Tool]) -> Tool | None:
    """Return the tool that ranks first for the text, unless what the two share may be chance."""
    hits = ranking.search(text, map(_searchable_text, tools), 1)
    if not hits:
        return None
    number, _ = hits[0]
    asked = _question_terms(text)
    own = _tool_terms(tools[number])
    likeness = len(asked & own) / math.sqrt(len(asked) * len(own) or 1)
    return tools[number] if likeness >= MIN_LIKENESS else None


def _searchable_text(tool: Tool) -> str:
    choices = [field.get("enum", "") for _, field, _ in fields_of(tool.parameters) if isinstance(field, dict)]
    return f"{tool.name} {tool.description} {choices}"


def _tool_terms(tool: Tool) -> set[str]:
    return set(ranking.terms(_searchable_text(tool)))


def _question_terms(text: str) -> set[str]:
    """Figures are a call's arguments, and say nothing of its tool."""
    return {term for term in ranking.terms(text) if not term.isdigit()}


def _own_examples(tools: Sequence[Tool], hint: Tool | None) -> list[Exchange]:
    """Return a few of the tools' own examples: those of the hinted tool, or of all if they are few."""
    offered = {tool.name for tool in tools}
    examples: list[Example] = [
        example
        for tool in tools
        if tool is hint or len(tools) <= FEW_TOOLS
        for example in tool.examples
        if not isinstance(example, FormExample) and all(use.tool in offered for use in example.uses)
    ]
    return [Exchange(example.question, example.uses) for example in examples[:OWN_EXAMPLES]]


def _shortened(exchange: Exchange) -> Exchange:
    uses = [replace(use, result=_start_of(use.result)) for use in exchange.uses]
    return Exchange(exchange.asked, uses, answer=window.clip(exchange.answer, EARLIER_TOKENS))


def _start_of(result: str) -> str:
    """Cut a result short. It gets no count of what is missing, since it may have been cut before."""
    keep = fitting_chars(result, EARLIER_TOKENS)
    return result if keep == len(result) else f"{result[:keep]}…"


def _as_messages(exchange: Exchange, preface: str = "") -> list[Message]:
    """Write an exchange as messages. Each ends with the request, as a small model heeds what is near."""
    hint = f"You have {describe([exchange.hint])}\n" if exchange.hint else ""
    messages: list[Message] = [
        Question(f"{preface}{hint}Request: {exchange.question}", images=exchange.images)
    ]
    asked = exchange.asked
    for count, use in enumerate(exchange.uses, 1):
        left = unused_figures(asked, exchange.uses[:count])
        reminder = f"\nNot used yet: {', '.join(left)}" if len(left) > 1 else ""
        thought = window.clip(use.thought, EARLIER_TOKENS)
        messages.append(
            Reply(tight_json([{"name": use.tool, "arguments": use.arguments, "thought": thought}]))
        )
        messages.append(Question(f"Result: {use.result}\n\nRequest: {asked}{reminder}"))
    if exchange.ending:
        messages.append(Reply(tight_json([{"name": exchange.ending}])))
    return messages


def one_call(tools: Sequence[Tool], bare: Sequence[str]) -> dict[str, Any]:
    """Return the JSON Schema that holds a reply to one valid call. A name in `bare` takes no arguments.

    The thought comes last, where it cannot change the call.
    """
    thought = {"type": "string", "maxLength": THOUGHT_CHARS}
    branches = []
    for tool in tools:
        arguments = _grammar_of(tool.parameters, tool.parameters)
        branches.append(_closed_object(name={"const": tool.name}, arguments=arguments, thought=thought))
    branches += [_closed_object(name={"const": name}) for name in bare]
    # A list, since that is how models are trained to write calls.
    return {"type": "array", "items": {"anyOf": branches}, "minItems": 1, "maxItems": 1}


def _closed_object(**properties: Any) -> dict[str, Any]:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _grammar_of(schema: Any, root: dict[str, Any], within: tuple[str, ...] = ()) -> dict[str, Any]:
    """Keep only the keywords that every server can make a grammar of. The tool checks the rest."""
    if not isinstance(schema, dict) or schema.get("$ref") in within or len(within) > MAX_REFERENCES:
        return {}
    if reference := schema.get("$ref"):
        return _grammar_of(referred_to(reference, root), root, (*within, reference))
    if schema.get("enum"):
        return {"enum": schema["enum"]}
    if "const" in schema:
        return {"enum": [schema["const"]]}
    fields = fields_of(schema)
    if fields or (schema is root and not schema.get("additionalProperties")):
        shapes = {name: _grammar_of(field, root, within) for name, field, _ in fields}
        return _closed_object(**shapes) | {"required": [name for name, _, required in fields if required]}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": [_grammar_of(option, root, within) for option in options]}
    if schema.get("type") == "array":
        return {"type": "array", "items": _grammar_of(schema.get("items"), root, within)}
    return {"type": schema["type"]} if "type" in schema else {}


FIXED_TOKENS = window.size(message for exchange in EXAMPLES for message in _as_messages(exchange))
EXAMPLE_FIGURES = frozenset(
    figure
    for exchange in EXAMPLES
    for use in exchange.uses
    for figure in figures(f"{use.arguments} {use.result}")
    if len(figure) > 2  # shorter ones recur by chance
)

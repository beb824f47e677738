"""The request that chooses the next step. Nothing that the model writes in it is ever the answer."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from agent.context import window
from agent.model import Message, Model, Piece, Request
from agent.react.answering import answer_apart, total
from agent.react.exchanges import (
    Exchange,
    exchanges,
    figures,
    is_story,
    tight_json,
    unused,
)
from agent.react.matching import likeliest, unrelated
from agent.react.reading.markup import learnt_calls
from agent.react.reading.parser import parse
from agent.react.signatures import describe, fields_of, referred_to
from agent.text.lengths import fitting_chars
from agent.tool import Arguments, Context, Example, FormExample, Tool, Use
from agent.tools.ask_user import ask_user
from agent.transcript import Call, Delta, Question, Reply, Restart, Usage

MAX_REFERENCES = 3  # followed one within another
THOUGHT_CHARS = 120


def one_call(tools: Sequence[Tool], bare: Sequence[str]) -> dict[str, Any]:
    """The thought comes last, where it cannot change the call. A name in `bare` stands alone."""
    thought = {"type": "string", "maxLength": THOUGHT_CHARS}
    branches = [
        _closed(
            name={"const": tool.name}, arguments=_shape(tool.parameters, tool.parameters), thought=thought
        )
        for tool in tools
    ] + [_closed(name={"const": name}) for name in bare]
    # A list, since that is how models are trained to write calls.
    return {"type": "array", "items": {"anyOf": branches}, "minItems": 1, "maxItems": 1}


def _closed(**properties: Any) -> dict[str, Any]:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _shape(schema: Any, root: dict[str, Any], within: tuple[str, ...] = ()) -> dict[str, Any]:
    """Only the keywords that every server can make a grammar of. The tool checks the rest."""
    if not isinstance(schema, dict) or schema.get("$ref") in within or len(within) > MAX_REFERENCES:
        return {}
    if reference := schema.get("$ref"):
        return _shape(referred_to(reference, root), root, (*within, reference))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return {"enum": values}
    if (fields := fields_of(schema)) or (schema is root and not schema.get("additionalProperties")):
        shapes = {name: _shape(field, root, within) for name, field, _ in fields}
        return _closed(**shapes) | {"required": [name for name, _, required in fields if required]}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": [_shape(option, root, within) for option in options]}
    if schema.get("type") == "array":
        return {"type": "array", "items": _shape(schema.get("items"), root, within)}
    return {"type": schema["type"]} if "type" in schema else {}


EARLIER_TURNS, EARLIER_TOKENS = 2, 150  # how many, and how much of each of their texts
OWN_EXAMPLES = 3
FEW_TOOLS = 4  # with no more than these, the examples of all are shown
MAX_TOKENS = 1_500  # enough for a program as an argument, or some reasoning
RULE = (
    "Reply with the one function call that the request needs next. "
    "Look data up first, then calculate with it. Never make up a value."
)


async def _never_run(arguments: Arguments, context: Context) -> str:
    raise NotImplementedError


def _pretend(name: str, description: str, *strings: str) -> Tool:
    properties = {name: {"type": "string"} for name in strings}
    return Tool(name, description, {"properties": properties, "required": list(strings)}, _never_run)


# A small model picks a function by what it is about, and never picks "none". So answering is functions too.
ANSWER = _pretend("answer", "Answer from general knowledge, chat, or report the results.")
WRITE = _pretend("write", "Write, rewrite, draft, fix or translate text or code.")
SOLVE = _pretend("solve", "Solve a story problem or a puzzle that takes several steps of reasoning.")
ENDINGS = (ANSWER, WRITE, SOLVE)


PRICE = _pretend("part_price", "The price of a spare part.", "part")


def _price(part: str, dollars: int) -> Use:
    return Use(f"I need the price of a {part}.", PRICE.name, {"part": part}, f"{dollars} dollars")


def _sum(thought: str, expression: str, result: int) -> Use:
    return Use(thought, "calculator", {"expression": expression}, str(result))


EXAMPLES = [
    Exchange("Write a haiku about rain.", ending=WRITE.name, hint=WRITE),
    Exchange(
        "A hall has 8214 shelves of 377 jars. How many jars is that?",
        [_sum("I multiply shelves by jars.", "8214*377", 3096678)],
    ),
    Exchange(
        "Ann bakes 12 pies. Bo bakes twice as many, but drops 5. They sell half of all. How many are left?",
        ending=SOLVE.name,
        hint=SOLVE,
    ),
    Exchange(
        "We buy 290 hinges. What is the price for all?",
        [_price("hinge", 58), _sum("Now I multiply by 290.", "290*58", 16820)],
        hint=PRICE,
    ),
    Exchange("Name three rivers of Europe."),
    Exchange(
        "How much dearer is a valve than a fan?",
        [_price("valve", 73), _price("fan", 15), _sum("Now I subtract.", "73-15", 58)],
    ),
    Exchange(
        "Kim walks for 2 hours on Monday and 3 times as long on Friday. She rests 15 minutes each hour. "
        "If she covers 4 miles an hour, how far does she go?",
        ending=SOLVE.name,
        hint=SOLVE,
    ),
    Exchange(
        "My box is 31 kg and his is 4 heavier: how heavy is his, and is the price of a pump high?",
        [_sum("First I add.", "31+4", 35), _price("pump", 410)],
        hint=PRICE,
    ),
    Exchange("Good evening!"),
    Exchange("Who discovered penicillin?"),
]


def endings(request: Request) -> list[Tool]:
    taken = {tool.name for tool in request.tools}
    return [ending for ending in ENDINGS if ending.name not in taken]


def choosing(request: Request, only: Tool | None = None) -> Request:
    """With `only`, that tool must be called. What changes least comes first, for the server's cache."""
    listed = [*request.tools, *endings(request)]
    *earlier, present = exchanges(request.messages)
    named = (tool for tool in request.tools if "_" in tool.name and tool.name in request.system)
    found = next((tool for tool in request.tools if tool.name == request.likeliest), None)
    present.ending, present.hint = None, found or _hint(present.asked, listed) or next(named, None)
    own = _own_examples(request.tools, present.hint)
    messages: list[Message] = [m for exchange in [*EXAMPLES, *own] for m in _acted_out(exchange)]
    said = ""
    for exchange in [*map(_shortened, earlier[-EARLIER_TURNS:]), present]:
        messages += _acted_out(exchange, said)
        said = f"You answered: {exchange.answer}\n\n"
    # A small model that has sent a chart would go on to send variations of it, and forget the rest.
    left = [tool for tool in request.tools if tool.name not in present.delivered]
    # Or it would hand any question back to the person.
    left = [tool for tool in left if tool.name != ask_user.name or tool is present.hint]
    if present.hint and not present.uses:
        # Or it might start with a neighbour of the tool that plainly fits. Those that search or compute stay.
        undeclared = [tool for tool in left if tool.trust == "unknown"]
        astray = unrelated(present.asked, present.hint, undeclared)
        left = [tool for tool in left if tool.name not in astray]
    if present.delivered and (due := likeliest(present.asked, left)):
        rest = f"That part is done and sent. For the rest, you have {describe([due])}"
        messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n{rest}")
    if only:
        messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\nCalculate with those.")
    opening = request.messages[window.present_start(request.messages)]
    # The day alone, since the minute would cost the cache of all that follows.
    day = " ".join(opening.time.split()[:2]) if isinstance(opening, Question) else ""
    parts = [
        request.system,
        day and f"Today is {day}.",
        f"You have these functions:\n{describe(listed)}",
        RULE,
    ]
    schema = one_call([only], []) if only else one_call(left, [end.name for end in endings(request)])
    system = "\n\n".join(filter(None, parts))
    return Request(system, messages, temperature=0, json_schema=schema, max_tokens=MAX_TOKENS)


def borrows(call: Call, request: Request) -> bool:
    """Whether it has a figure of the examples that the conversation does not have."""
    suspect = EXAMPLE_FIGURES.intersection(figures(tight_json(call.arguments), grouped=False))
    return any(all(figure not in figures(m.text) for m in request.messages) for figure in suspect)


def _hint(question: str, listed: Sequence[Tool]) -> Tool | None:
    return likeliest(question, listed) or (SOLVE if is_story(question) and SOLVE in listed else None)


def _own_examples(tools: Sequence[Tool], hint: Tool | None) -> list[Exchange]:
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
    """With no count of what is missing, since it may have been clipped before."""
    keep = fitting_chars(result, EARLIER_TOKENS)
    return result if keep == len(result) else f"{result[:keep]}…"


def _acted_out(exchange: Exchange, preface: str = "") -> list[Message]:
    """A small model heeds what is near, so each message ends with the request and what is left of it."""
    hint = f"You have {describe([exchange.hint])}\n" if exchange.hint else ""
    messages: list[Message] = [
        Question(f"{preface}{hint}Request: {exchange.question}", images=exchange.images)
    ]
    asked = exchange.asked
    for count, use in enumerate(exchange.uses, 1):
        left = unused(asked, exchange.uses[:count])
        reminder = f"\nNot used yet: {', '.join(left)}" if len(left) > 1 else ""
        thought = window.clip(use.thought, EARLIER_TOKENS)
        messages.append(
            Reply(tight_json([{"name": use.tool, "arguments": use.arguments, "thought": thought}]))
        )
        messages.append(Question(f"Result: {use.result}\n\nRequest: {asked}{reminder}"))
    return [*messages, Reply(tight_json([{"name": exchange.ending}]))] if exchange.ending else messages


FIXED_TOKENS = window.size(message for exchange in EXAMPLES for message in _acted_out(exchange))
EXAMPLE_FIGURES = frozenset(
    figure
    for exchange in EXAMPLES
    for use in exchange.uses
    for figure in figures(f"{use.arguments} {use.result}")
    if len(figure) > 2  # shorter ones recur by chance
)


CUT_OFF = "Your call was cut off, and was not made."


async def stream(model: Model, request: Request) -> AsyncGenerator[Piece, None]:
    """Whatever is no new call leads to the answer."""
    present = exchanges(request.messages)[-1]
    spent, only = Usage(), None
    while not request.last_chance:
        raw = Reply()
        async with aclosing(model.stream(choosing(request, only))) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    raw = piece
                elif isinstance(piece, Restart) or piece.channel == "reasoning":
                    yield piece
        spent, read = total(spent, raw.usage), parse(raw.text, request.tools)
        if read.calls and _worth_making(read.calls[0], request, present, pressed=bool(only)):
            yield Delta("thought", read.text)
            yield Reply(read.text, read.calls[:1], raw.reasoning, model=raw.model, usage=spent)
            return
        if raw.cut_off and not only and any(f'"{tool.name}"' in raw.text for tool in request.tools):
            # Or the answer might claim that it was done.
            yield replace(raw, problem=CUT_OFF, usage=spent)
            return
        known = {tool.name for tool in [*request.tools, *ENDINGS]}
        if "find_tools" in known and any(name not in known for name, *_ in learnt_calls(raw.text, True)):
            yield replace(raw, problem="There is no such function.", usage=spent)  # the loop knows more
            return
        if only or not (only := _to_go_on_with(request, present)):
            break
    async with aclosing(answer_apart(model, request, spent)) as pieces:
        async for piece in pieces:
            yield piece


def _worth_making(call: Call, request: Request, present: Exchange, pressed: bool) -> bool:
    if borrows(call, request) or any(
        (use.tool, use.arguments) == (call.tool, call.arguments) for use in present.uses
    ):
        return False
    taken = set(figures(str(call.arguments))) & set(unused(present.asked, present.uses))
    return not pressed or len(taken) > 1


def _to_go_on_with(request: Request, present: Exchange) -> Tool | None:
    """A small model stops after a look-up and does the rest in its head. So it is pressed for one more call.

    That takes two figures that it has not used, and a tool for arithmetic that changes nothing.
    """
    if not present.uses or present.delivered or len(unused(present.asked, present.uses)) < 2:
        return None
    harmless = [tool for tool in request.tools if tool.writes is False and tool.trust == "model"]
    return likeliest("arithmetic", harmless)

"""The request that chooses the next step. Nothing that the model writes in it is ever the answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent.context import window
from agent.context.openings import parts_of
from agent.model import Aside, Message, Request
from agent.react.grammar import one_call
from agent.react.matching import likeliest, unrelated
from agent.react.prompt import describe
from agent.text.lengths import fitting_chars
from agent.tool import Arguments, Context, Example, FormExample, Tool, Use
from agent.tools.ask_user import ask_user
from agent.transcript import Call, Image, Question, Reply, Result

EARLIER_TURNS, EARLIER_TOKENS = 2, 150  # how many, and how much of each of their texts
REQUEST_CHARS = 600  # from the end of a question, since its files come first
OWN_EXAMPLES = 3
FEW_TOOLS = 4  # with no more than these, the examples of all are shown
MAX_TOKENS = 1_500  # enough for a program as an argument, or some reasoning
STORY_WORDS = 25
BARE_RESULT_CHARS = 100
NUMBER = re.compile(r"(?<![A-Za-z_\d])\d+(?:\.\d+)?")
GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")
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


@dataclass
class Exchange:
    """A turn, real or made up."""

    question: str
    uses: Sequence[Use] = ()
    ending: Tool | None = ANSWER
    hint: Tool | None = None
    answer: str = ""
    images: tuple[Image, ...] = ()
    delivered: frozenset[str] = frozenset()  # the tools that have given the person a file
    background_chars: int = 0  # at the start of `question`: a summary, and files

    @property
    def asked(self) -> str:
        """The request itself. A summary's or a file's words and figures are no part of it."""
        words = self.question[self.background_chars :].lstrip() if self.background_chars else self.question
        return words[-REQUEST_CHARS:]


PRICE = _pretend("part_price", "The price of a spare part.", "part")


def _price(part: str, dollars: int) -> Use:
    return Use(f"I need the price of a {part}.", PRICE.name, {"part": part}, f"{dollars} dollars")


def _sum(thought: str, expression: str, result: int) -> Use:
    return Use(thought, "calculator", {"expression": expression}, str(result))


EXAMPLES = [
    Exchange("Write a haiku about rain.", ending=WRITE, hint=WRITE),
    Exchange(
        "A hall has 8214 shelves of 377 jars. How many jars is that?",
        [_sum("I multiply shelves by jars.", "8214*377", 3096678)],
    ),
    Exchange(
        "Ann bakes 12 pies. Bo bakes twice as many, but drops 5. They sell half of all. How many are left?",
        ending=SOLVE,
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
        ending=SOLVE,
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


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Without a reply that was sent back, and its repair message. A remark becomes part of its question."""
    found: list[Exchange] = []
    calls: dict[str, tuple[str, Call]] = {}
    for message in messages:
        if isinstance(message, Aside):
            found[-1].question += f"\n{message.own_words}"
            found[-1].answer, found[-1].delivered = "", frozenset()
        elif isinstance(message, Question):
            parts = parts_of(message)
            found.append(
                Exchange(
                    parts.without_time(), images=message.images, background_chars=parts.background_chars()
                )
            )
        elif isinstance(message, Result):
            thought, call = calls[message.call_id]
            found[-1].uses = [*found[-1].uses, Use(thought, call.tool, call.arguments, message.text)]
            found[-1].images += message.images
            if message.delivered:
                found[-1].delivered |= {call.tool}
        elif message.problem:
            break
        elif message.calls:
            calls = {call.id: (message.text, call) for call in message.calls}
        else:
            found[-1].answer = message.text
    return found


def unused(asked: str, uses: Sequence[Use]) -> list[str]:
    """The figures that no call has taken: the question's, and those that are a result by themselves."""
    left = figures(asked)
    for use in uses:
        taken, given = figures(_compact(use.arguments), grouped=False), figures(use.result)
        left = [figure for figure in left if figure not in taken]
        given = [figure for figure in given if figure not in taken]
        left += given if len(given) == 1 and len(use.result) <= BARE_RESULT_CHARS else []
    return left


def figures(text: str, grouped: bool = True) -> list[str]:
    """In JSON a comma parts two numbers, so those are not `grouped`."""
    return list(dict.fromkeys(NUMBER.findall(GROUPING.sub("", text) if grouped else text)))


def borrows(call: Call, request: Request) -> bool:
    """Whether it has a figure of the examples that the conversation does not have."""
    suspect = EXAMPLE_FIGURES.intersection(figures(_compact(call.arguments), grouped=False))
    return any(all(figure not in figures(m.text) for m in request.messages) for figure in suspect)


def is_story(asked: str) -> bool:
    """Long and with figures, as a problem that takes reasoning is."""
    return len(asked.split()) >= STORY_WORDS and bool(figures(asked))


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
        messages.append(Reply(_compact([{"name": use.tool, "arguments": use.arguments, "thought": thought}])))
        messages.append(Question(f"Result: {use.result}\n\nRequest: {asked}{reminder}"))
    return [*messages, Reply(_compact([{"name": exchange.ending.name}]))] if exchange.ending else messages


def _compact(value: Any) -> str:
    """Some servers split a space from the quote after it, and a model that copies that writes junk."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


FIXED_TOKENS = window.size(message for exchange in EXAMPLES for message in _acted_out(exchange))
EXAMPLE_FIGURES = frozenset(
    figure
    for exchange in EXAMPLES
    for use in exchange.uses
    for figure in figures(f"{use.arguments} {use.result}")
    if len(figure) > 2  # shorter ones recur by chance
)

"""The cases that the leaderboard lacks. They are model-written and model-labelled."""

import random
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from agent import Tool
from agent.files.attachments import Upload
from benchmarks.quality.bfcl import SEED
from benchmarks.quality.case import Attempt, Case
from benchmarks.quality.tools import SHOP, add, subtract

# Each has a number that the answer must hold, or a pattern that it must match.
TWO_STEPS = [
    ("whats all our lamp stock worth", 67 * 529),
    ("Where do I ship order 8902?", "Lagos"),
    ("how much do we bill for order 4471?", 37 * 43),
    ("A shop wants 365 stools. Quote them a total please", 365 * 28),
    ("Marta and Kenji want to pool their remaining vacation, how many days is that?", 17 + 26),
    ("if i take 1288 kettles out for the fair, whats left?", 1875 - 1288),
    ("rug price in yen?", 119 * 172),
    ("Do we have more stools or more rugs, and by how many?", 3406 - 742),
    ("Which town is the buyer of order 6318 based in?", "Porto"),
    ("After we send out order 8902, how many of that item remain?", 529 - 214),
    ("Сколько стоят 84 штуки товара kettle?", 84 * 43),
    ("Сколько дней отпуска останется у Kenji, если он возьмёт 11?", 26 - 11),
    ("仓库里的 rug 全部卖掉能收入多少欧元？", 119 * 742),
    ("订单 4471 的客户在哪个城市？", "Oslo|奥斯陆"),
    ("I need 2350 euros in Swedish kronor", Decimal("11.4") * 2350),
    ("Deniz gets 145 euros for each unused day off. What do we owe if she quits today?", 9 * 145),
    ("what does the thing in order 6318 cost each", 28),
    ("stools go 13 to a pallet. How many pallets does our stock fill?", 3406 // 13),
    ("¿Cuánto cuestan una lamp y un rug juntos?", 67 + 119),
    ("We're knocking 15% off the rug. New price?", Decimal("101.15")),
]
EVERYDAY = [
    ("write me a two line birthday wish for my sister Noor", "Noor"),
    ("Translate into Spanish: the train leaves at seven", r"\A(?!.*20\d\d).*tren"),
    ("fix this: me and him goes to the shops", r"\b(go|went)\b"),
    ("who wrote Moby Dick", "Melville"),
    ("python one-liner to count the words in a string s", r"split\(\)"),
    ("thanks a lot!", "welcome|glad|pleasure|happy|problem"),
    ("Name three fruits that are yellow", "banana|lemon"),
    ("Какая столица Франции?", "Париж|Paris"),
    ("why is the sky blue? keep it short", "scatter"),
    ("another word for tired?", "exhaust|weary|fatigue|sleepy|drained"),
    ("Draft a short note telling Tom that lunch is moved to Friday", "Tom.*Friday"),
    ("Translate into German: I would like a coffee", r"\A(?!.*20\d\d).*Kaffee"),
    ("whats the plural of cactus", "cacti"),
    ("SQL to get all rows of table staff where age is over 40", r"select.*staff.*40"),
    ("good morning :)", "morning|hello|help"),
    ("Make this more formal: gimme the files asap", "please|kindly|could|would|request"),
    ("水的化学式是什么？", "H_?[2₂]O"),
    ("which planet is the biggest", "Jupiter"),
    ("give me a four line poem about snow", r"([^\n]{8,}\n+){3}[^\n]{8,}"),
    ("How long should I boil an egg for a runny yolk?", r"\b[3-7]\b|four|five|six"),
]
BEIJING = (
    "Beijing is 25 degrees and Shanghai is 3 warmer: how warm is Shanghai, "
    "and is today's weather in Guangzhou fit for basketball?"
)


def cases(built_in: Sequence[Tool], tuning: bool) -> list[Case]:
    tools = [*built_in, *SHOP]
    return [
        *_half("two steps", TWO_STEPS, tools, tuning),
        *_half("everyday", EVERYDAY, tools, tuning),
        _table_total(tools, tuning),
        Case("sum", "classic", "1+2+3+4-5-6=?", [add, subtract], partial(_holds, -1)),
        Case("Beijing", "classic", BEIJING, built_in, partial(_holds, "28.*(thunder|storm|30)")),
    ]


def _half(kind, rows, tools, tuning):
    numbers = random.Random(f"{SEED} {kind}").sample(range(len(rows)), len(rows))
    middle = len(rows) // 2
    half = numbers[:middle] if tuning else numbers[middle:]
    return [Case(f"{kind} {n}", kind, rows[n][0], tools, partial(_holds, rows[n][1])) for n in half]


def _table_total(tools, tuning):
    name, column, question = (
        ("expenses.csv", "amount", "what did I spend in total?")
        if tuning
        else ("deliveries.csv", "weight_kg", "Add up the weight of all these deliveries")
    )
    draw = random.Random(f"{SEED} {name}")
    amounts = [draw.randrange(12, 980) for _ in range(25)]
    lines = [f"date,{column}", *(f"2026-11-{day:02},{amount}" for day, amount in enumerate(amounts, 1))]
    upload = Upload(name, "\n".join(lines).encode())
    return Case(name, "table", question, tools, partial(_holds, sum(amounts)), upload=upload)


def _holds(expected: int | Decimal | str, attempt: Attempt) -> bool:
    if isinstance(expected, str):
        return re.search(expected, attempt.answer, re.IGNORECASE | re.DOTALL) is not None
    written = re.findall(r"(?:(?<![\w)])-)?\d+(?:[, ]\d{3}(?!\d))*(?:\.\d+)?", attempt.answer)
    return expected in [Decimal(re.sub("[, ]", "", number)) for number in written]

"""The questions and their marking. All but GSM8K's are model-written and model-labelled."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

TOOL_KINDS = ("arithmetic", "look-up", "two steps")
VEGETABLES = "carrot|broccoli|spinach|potato|tomato|onion|pepper|cucumber|lettuce|cabbage|kale|pea|cauli|zucc"
ANIMALS = r"cow|pig|sheep|goat|chicken|horse|duck|hen|turkey|donkey|cattle|\box\b|rooster|goose|llama|rabbit"


@dataclass(frozen=True)
class Problem:
    kind: str
    question: str
    expected: int | str  # a number in the answer, or a pattern that it matches
    after: str = ""  # a question that is asked first, in the same conversation

    def solved_by(self, answer: str) -> bool:
        if isinstance(self.expected, str):
            return re.search(self.expected, answer.strip(), re.IGNORECASE | re.DOTALL) is not None
        written = re.findall(r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?", answer)
        numbers = [Decimal(number.replace(",", "")) for number in written]
        # A worked solution passes through many numbers, so only its last one counts.
        return self.expected in (numbers[-1:] if self.kind == "gsm8k" else numbers)


def _of(kind: str, *rows: tuple) -> list[Problem]:
    return [Problem(kind, *row) for row in rows]


def _lines(count: int) -> str:
    return rf"([^\n]{{8,}}\n+){{{count - 1}}}[^\n]{{8,}}"


def _several(words: str, count: int) -> str:
    return rf"(({words}).*){{{count}}}"


REPORTED = [
    *_of(
        "arithmetic",
        ("Multiply 48213 by 9657.", 48213 * 9657),
        ("What is 709176 / 936 + 17?", "774\\.(6[67]|7)"),
        ("14 to the power of 7, please.", 14**7),
        ("9+8+7-30-4+2=?", -8),
        ("A mill makes 7368 bolts of cloth a week. How many is that in 149 weeks?", 7368 * 149),
    ),
    *_of(
        "look-up",
        ("How many copies of Dune does the library have?", 347),
        ("Does the library own Dracula?", 2741),
        ("What is the total of invoice 5521?", 18473),
        ("How much was invoice no. 7040 for?", 2956),
        ("How much is a train from Bath to Derby?", 163),
        ("I'm in York and need to get to Leeds by rail. What will the ticket cost?", 41),
        ("What do parcels K7, M2 and P9 weigh together?", 1340 + 2875 + 618),
        ("Give me the weight of parcel T4.", 4092),
        ("How many urgent tickets are open?", 76),
        ("Count the low-priority support tickets.", 412),
    ),
    *_of(
        "two steps",
        ("Each copy of Emma cost the library 27 dollars. What did all its copies cost?", 1286 * 27),
        ("What do invoices 5521 and 3318 come to together?", 18473 + 64209),
        ("What would 346 train tickets from Derby to Hull cost?", 89 * 346),
        ("If we close 758 of the open tickets of normal priority, how many remain?", 1937 - 758),
        ("Find the total of invoice 7040 and multiply it by 583.", 2956 * 583),
    ),
    *_of(
        "everyday",
        ("Write a four-line verse about the sea.", _lines(4)),
        ("Name four farm animals.", _several(ANIMALS, 4)),
        ("Translate 'good morning' into French.", "bonjour"),
        ("Fix the grammar: She don't like apples.", "does(n't|n’t| not) like"),
        ("Write a Python function that reverses a string.", r"def \w+\(.*(\[::-1\]|reversed|for )"),
        ("Who painted The Starry Night?", "Gogh"),
        ("Draft a two-sentence email to Priya that moves our meeting to Thursday.", "Priya.*Thursday"),
        ("In one sentence, why do leaves look green?", "chlorophyll"),
        ("Thanks, that was helpful!", "welcome|glad|pleasure|happy"),
        ("Give me a synonym for 'quick'.", "fast|rapid|swift|speedy|brisk"),
    ),
    *_of(
        "follow-up",
        ("And Ulysses?", 593, "How many copies of Emma does the library own?"),
        ("What about the other direction?", 41, "What is the train fare from Leeds to York?"),
        ("Now multiply that by 37.", 6184 * 729 * 37, "What is 6184 * 729?"),
        ("Which river runs through it?", "Danube", "What is the capital of Hungary?"),
        ("What is my cat called?", "Mango", "I have a cat called Mango. Say hello to her."),
    ),
]

TUNING = [
    *_of(
        "arithmetic",
        ("What is 61873 * 3391?", 61873 * 3391),
        ("Compute 23 raised to the 6th power.", 23**6),
        ("1+2+3+4-5-6", -1),
        ("A farm has 2741 rows of 386 trees. How many trees is that?", 2741 * 386),
    ),
    *_of(
        "look-up",
        ("Are there springs in the warehouse?", 3472),
        ("Give me the stock level for clamps.", 826),
        ("How many people can sit in room 517?", 126),
        ("What is 40 dollars in yen?", 40 * 163),
        ("How many hours have Ines and Omar logged between them?", 143 + 278),
        ("How humid is it in the greenhouse?", 67),
        ("Is it cold in Oslo today?", "[-−]3|snow"),
    ),
    *_of(
        "two steps",
        ("A bearing sells for 46 euros. What is the value of our stock of bearings?", 5598 * 46),
        ("How many more washers than hoses are in the warehouse?", 9137 - 1548),
        ("We get 4688 more clamps tomorrow. How many will be in stock then?", 826 + 4688),
        ("Omar earns 73 dollars an hour. What do we owe him for the hours he logged?", 278 * 73),
        ("Find the seats in room 930, then multiply that by 357.", 264 * 357),
        (
            "Beijing is 25 degrees and Shanghai is 3 warmer: how warm is Shanghai, "
            "and is today's weather in Guangzhou fit for basketball?",
            "28.*(thunder|storm|30)",
        ),
    ),
    *_of(
        "everyday",
        ("Write a four-line poem", _lines(4)),
        ("List five vegetables", _several(VEGETABLES, 5)),
        ("How do you say 'cat' in German?", "Katze"),
        ("Who wrote Pride and Prejudice?", "Austen"),
        ("Write a SQL query that counts the rows of a table called users.", r"count\(.*users"),
        ("Hi there!", "hello|hi|help"),
        ("Rewrite this politely: send me the report now.", "(please|could|would|kindly).*report"),
        ("What is the plural of 'mouse'?", "mice"),
    ),
    *_of(
        "follow-up",
        ("And hoses?", 1548, "How many washers do we have in stock?"),
        ("Divide that by 8.", 5216 * 413 // 8, "What is 5216 * 413?"),
        ("What language do they speak there?", "Portuguese", "Which country is Lisbon in?"),
    ),
]


def problems(gsm8k: Path | None, tuning: bool) -> list[Problem]:
    rows = [json.loads(line) for line in gsm8k.read_text(encoding="utf-8").splitlines()] if gsm8k else []
    sums = [
        Problem("gsm8k", row["question"], int(row["answer"].rpartition("####")[2].replace(",", "")))
        for row in (rows[100:112] if tuning else rows[:30])
    ]
    return [*(TUNING if tuning else REPORTED), *sums]

"""The questions, the custom tool that some of them need, and the marking."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from agent import ToolError

STOCK = {
    "hinges": 4817, "brackets": 2963, "gaskets": 7351, "pulleys": 1289, "valves": 6043, "rivets": 58214,
    "washers": 9137, "springs": 3472, "clamps": 826, "bearings": 5598, "nozzles": 731,
    "sprockets": 3916, "magnets": 6472, "hoses": 1548, "filters": 27093, "fuses": 8261,
    "anchors": 2684, "gears": 7915, "belts": 1437, "screws": 36052, "sensors": 5129,
}  # fmt: skip


def check_stock(item: str) -> str:
    """Look up how many of an item are in the warehouse. Use it first for any question about stock."""
    name = item.strip(" \n\"'").lower().removesuffix("s") + "s"
    if name not in STOCK:
        raise ToolError(f"The warehouse has no item called {item}.")
    return f"{STOCK[name]} {name} in stock"


@dataclass(frozen=True)
class Problem:
    kind: str
    question: str
    expected: int | str

    def solved_by(self, answer: str) -> bool:
        if isinstance(self.expected, str):
            return re.search(rf"\b{self.expected}\b", answer, re.IGNORECASE) is not None
        if "negative" in answer.lower():  # a sign in words, which no expected number has
            return False
        numbers = [
            Decimal(n.replace(",", ""))
            for n in re.findall(r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?", answer)
        ]
        # A worked solution passes through many numbers, so only its last one counts.
        return self.expected in (numbers[-1:] if self.kind == "gsm8k" else numbers)


REPORTED = [
    Problem("arithmetic", "Multiply 52918 by 7346.", 52918 * 7346),
    Problem("arithmetic", "What is 631001 / 827?", 631001 // 827),
    Problem("arithmetic", "What is 13 to the power of 8?", 13**8),
    Problem("arithmetic", "What is 60418275 - 7733019 + 248806?", 60418275 - 7733019 + 248806),
    Problem(
        "arithmetic", "A plant makes 9374 bottles an hour. How many does it make in 168 hours?", 9374 * 168
    ),
    Problem("look-up", "How many anchors do we have in stock?", 2684),
    Problem("look-up", "Look in the warehouse for gears.", 7915),
    Problem("look-up", "What is the stock of belts right now?", 1437),
    Problem("look-up", "Could you tell me how many screws are in the warehouse?", 36052),
    Problem("look-up", "Have we got sensors in stock?", 5129),
    Problem(
        "two steps", "One sensor is worth 58 dollars. What is the value of the sensors in stock?", 5129 * 58
    ),
    Problem("two steps", "Add up the anchors and the belts in stock.", 2684 + 1437),
    Problem("two steps", "After we sell 1896 of the anchors in stock, how many will we have?", 2684 - 1896),
    Problem("two steps", "Find the number of belts in stock and multiply it by 492.", 1437 * 492),
    Problem(
        "two steps", "Share the screws in stock equally among 4 shops. How many does each get?", 36052 // 4
    ),
    Problem("no tool", "What is the capital of Egypt?", "Cairo"),
    Problem("no tool", "How do you say 'dog' in German?", "Hund"),
    Problem("no tool", "What is the opposite of 'early'?", "late"),
    Problem("no tool", "Who was the first person to walk on the Moon?", "Armstrong"),
    Problem("no tool", "My bike is green. What colour is my bike?", "green"),
]

TUNING = [
    Problem("arithmetic", "What is 61873 * 3391?", 61873 * 3391),
    Problem("arithmetic", "How much is 273702 divided by 638?", 273702 // 638),
    Problem("arithmetic", "Compute 23 raised to the 6th power.", 23**6),
    Problem("arithmetic", "A farm has 2741 rows of 386 trees. How many trees is that?", 2741 * 386),
    Problem("look-up", "How many washers do we have in stock?", 9137),
    Problem("look-up", "Are there springs in the warehouse?", 3472),
    Problem("look-up", "Give me the stock level for clamps.", 826),
    Problem(
        "two steps", "A bearing sells for 46 euros. What is the value of our stock of bearings?", 5598 * 46
    ),
    Problem("two steps", "What is the total stock of washers plus springs?", 9137 + 3472),
    Problem("two steps", "We get 4688 more clamps tomorrow. How many will be in stock then?", 826 + 4688),
    Problem("two steps", "Find how many springs are in stock, then divide that by 14.", 3472 // 14),
    Problem("two steps", "How many more washers than bearings are in the warehouse?", 9137 - 5598),
    Problem("two steps", "Every clamp has 17 parts. How many parts do the clamps in stock have?", 826 * 17),
    Problem("no tool", "Which planet is closest to the Sun?", "Mercury"),
    Problem("no tool", "How do you say 'cat' in French?", "chat"),
    Problem("no tool", "What is the plural of 'mouse'?", "mice"),
    Problem("no tool", "Who painted the Mona Lisa?", "Leonardo"),
    Problem("no tool", "I live in Ghent. Where do I live?", "Ghent"),
    Problem("arithmetic", "What is 73019 * 4567?", 73019 * 4567),
    Problem("arithmetic", "Divide 56088 by 123.", 56088 // 123),
    Problem("arithmetic", "What is 17 to the power of 7?", 17**7),
    Problem("arithmetic", "Work out 98765432 - 12349876 + 555111.", 98765432 - 12349876 + 555111),
    Problem("arithmetic", "A ship carries 3862 crates of 947 kg each. What do they weigh in kg?", 3862 * 947),
    Problem("look-up", "How many hinges are in stock?", 4817),
    Problem("look-up", "Check the warehouse for gaskets.", 7351),
    Problem("look-up", "What is our stock of pulleys?", 1289),
    Problem("look-up", "Do we have any valves in the warehouse, and how many?", 6043),
    Problem("look-up", "Tell me the number of rivets in stock.", 58214),
    Problem(
        "two steps", "Brackets cost 37 dollars each. What are all the brackets in stock worth?", 2963 * 37
    ),
    Problem("two steps", "How many hinges and valves are in stock altogether?", 4817 + 6043),
    Problem("two steps", "If we ship 2758 of the gaskets in stock, how many are left?", 7351 - 2758),
    Problem("two steps", "Look up the stock of pulleys and multiply it by 864.", 1289 * 864),
    Problem(
        "two steps", "Each rivet weighs 13 grams. How many grams do the rivets in stock weigh?", 58214 * 13
    ),
    Problem("no tool", "What is the capital of Japan?", "Tokyo"),
    Problem("no tool", "Translate 'thank you' into Spanish.", "gracias"),
    Problem("no tool", "What is the opposite of 'hot'?", "cold"),
    Problem("no tool", "Who wrote Romeo and Juliet?", "Shakespeare"),
    Problem("no tool", "My dog is called Biscuit. What is my dog's name?", "Biscuit"),
    Problem("arithmetic", "What is 84627 * 5193?", 84627 * 5193),
    Problem("arithmetic", "Divide 390852 by 594.", 390852 // 594),
    Problem("arithmetic", "What is 19 to the power of 6?", 19**6),
    Problem("arithmetic", "Calculate 47120953 + 8816402 - 3095718.", 47120953 + 8816402 - 3095718),
    Problem(
        "arithmetic", "A stadium sold 41786 tickets at 63 dollars each. How much did it take?", 41786 * 63
    ),
    Problem("look-up", "How many sprockets are in stock?", 3916),
    Problem("look-up", "See whether the warehouse has any magnets.", 6472),
    Problem("look-up", "What is the current stock of hoses?", 1548),
    Problem("look-up", "I need to know how many filters we have in the warehouse.", 27093),
    Problem("look-up", "Are fuses in stock, and how many?", 8261),
    Problem("two steps", "Magnets cost 29 euros apiece. What is our stock of magnets worth?", 6472 * 29),
    Problem("two steps", "How many sprockets and hoses are in stock in total?", 3916 + 1548),
    Problem("two steps", "A customer takes 3479 of the fuses in stock. How many remain?", 8261 - 3479),
    Problem("two steps", "Check the stock of hoses, then multiply it by 357.", 1548 * 357),
    Problem(
        "two steps",
        "Filters are packed 11 to a box. How many boxes do the filters in stock fill?",
        27093 // 11,
    ),
    Problem("no tool", "What is the capital of Canada?", "Ottawa"),
    Problem("no tool", "What is the Italian word for 'water'?", "acqua"),
    Problem("no tool", "What is the past tense of 'swim'?", "swam"),
    Problem("no tool", "Who wrote Pride and Prejudice?", "Austen"),
    Problem("no tool", "My sister is a dentist. What is my sister's job?", "dentist"),
]


def problems(gsm8k: Path, tuning: bool) -> list[Problem]:
    rows = [json.loads(line) for line in gsm8k.read_text(encoding="utf-8").splitlines()]
    sums = [
        Problem("gsm8k", row["question"], int(row["answer"].rpartition("####")[2].replace(",", "")))
        for row in (rows[100:115] if tuning else rows[:30])
    ]
    return [*(TUNING if tuning else REPORTED), *sums]

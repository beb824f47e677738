"""An operator's tools, each with a name and a docstring and no more."""

from typing import Literal

from agent import ToolError, tool

ORDERS = {
    4471: {"customer": "Brandt", "item": "kettle", "quantity": 37},
    8902: {"customer": "Okafor", "item": "lamp", "quantity": 214},
    6318: {"customer": "Silva", "item": "stool", "quantity": 58},
}
CITIES = {"Brandt": "Oslo", "Okafor": "Lagos", "Silva": "Porto"}
ITEMS = {"kettle": (43, 1875), "lamp": (67, 529), "stool": (28, 3406), "rug": (119, 742)}
LEAVE = {"Marta": 17, "Deniz": 9, "Kenji": 26}


def _find(table: dict, key: object) -> object:
    for name, value in table.items():
        if str(name).lower() == str(key).strip().lower().removesuffix("s"):
            return value
    raise ToolError(f"Nothing is known about {key}. Known: {', '.join(map(str, table))}.")


@tool(writes=False)
def order_details(number: int) -> dict:
    """The customer, the item and the quantity of an order."""
    return _find(ORDERS, number)


@tool(writes=False)
def customer_city(name: str) -> str:
    """The city where a customer is."""
    return _find(CITIES, name)


@tool(writes=False)
def unit_price(item: str) -> str:
    """What one piece of an item sells for."""
    return f"{_find(ITEMS, item)[0]} euros"


@tool(writes=False)
def stock_level(item: str) -> str:
    """How many of an item are in the warehouse."""
    return f"{_find(ITEMS, item)[1]} in stock"


@tool(writes=False)
def leave_balance(employee: str) -> str:
    """The days of holiday that an employee has left."""
    return f"{_find(LEAVE, employee)} days"


@tool(writes=False)
def euro_rate(currency: Literal["SEK", "JPY", "PLN"]) -> str:
    """How much of a currency one euro buys."""
    return f"{_find({'SEK': 11.4, 'JPY': 172, 'PLN': 4.25}, currency)} {currency}"


SHOP = [order_details, customer_city, unit_price, stock_level, leave_balance, euro_rate]


@tool(writes=False)
def add(numbers: list[float]) -> str:
    """Add numbers."""
    return f"{sum(numbers):.15g}"


@tool(writes=False)
def subtract(numbers: list[float]) -> str:
    """Subtract the other numbers from the first."""
    return f"{numbers[0] - sum(numbers[1:]):.15g}"

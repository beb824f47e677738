"""An operator's tools, with a name, a docstring and no examples. No tool that is reported was tuned on."""

from typing import Literal

from agent import ToolError, tool


def _find(table: dict, key: object) -> object:
    for name, value in table.items():
        if str(name).lower().removesuffix("s") == str(key).strip().lower().removesuffix("s"):
            return value
    raise ToolError(f"Nothing is known about {key}.")


@tool
def library_copies(title: str) -> str:
    """How many copies of a book the library owns."""
    return f"{_find({'Dune': 347, 'Emma': 1286, 'Ulysses': 593, 'Dracula': 2741}, title)} copies"


@tool
def invoice_total(number: int) -> str:
    """The total of an invoice, given its number."""
    return f"{_find({5521: 18473, 7040: 2956, 3318: 64209}, number)} euros"


@tool
def train_fare(origin: str, destination: str) -> str:
    """The price of a train ticket between two towns."""
    fares = {"Leeds-York": 37, "York-Leeds": 41, "Bath-Derby": 163, "Derby-Hull": 89}
    return f"{_find(fares, f'{origin}-{destination}')} pounds"


@tool
def parcel_weight(codes: list[str]) -> str:
    """The combined weight of some parcels, given their codes."""
    return f"{sum(_find({'K7': 1340, 'M2': 2875, 'P9': 618, 'T4': 4092}, code) for code in codes)} grams"


@tool
def open_tickets(priority: Literal["low", "normal", "urgent"]) -> str:
    """The number of open support tickets with a priority."""
    return str({"low": 412, "normal": 1937, "urgent": 76}[priority])


@tool
def check_stock(item: str) -> str:
    """Look up how many of an item are in the warehouse."""
    stock = {"washers": 9137, "springs": 3472, "clamps": 826, "bearings": 5598, "hoses": 1548}
    return f"{_find(stock, item)} in stock"


@tool
def room_seats(room: int) -> str:
    """How many seats a meeting room has."""
    return f"{_find({204: 38, 517: 126, 930: 264}, room)} seats"


@tool
def exchange(amount: float, currency: str) -> str:
    """Convert an amount of US dollars to a currency, given as a code such as EUR."""
    return f"{amount * _find({'EUR': 0.75, 'JPY': 163, 'SEK': 11}, currency):g} {currency}"


@tool
def team_hours(people: list[str]) -> str:
    """The hours that these employees have logged, in total."""
    return f"{sum(_find({'Ines': 143, 'Omar': 278, 'Petra': 95}, name) for name in people)} hours"


@tool
def sensor(kind: Literal["humidity", "pressure", "noise"]) -> dict:
    """Read a sensor in the greenhouse."""
    return {"value": {"humidity": 67, "pressure": 1009, "noise": 43}[kind]}


REPORTED = [library_copies, invoice_total, train_fare, parcel_weight, open_tickets]
TUNING = [check_stock, room_seats, exchange, team_hours, sensor]

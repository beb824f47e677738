"""Current weather and forecasts from Open-Meteo."""

import asyncio
import re
import unicodedata
from datetime import date
from typing import Annotated, Any

import httpx
from pydantic import Field

from agent.tool import Context, FormExample, Output, Tool, ToolError, Use, tool
from agent.tools.services import Services, checked_query, fetch_json

Place = dict[str, Any]

SKIES = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "freezing drizzle", 57: "freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain", 66: "freezing rain", 67: "heavy freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains", 80: "light showers", 81: "showers",
    82: "violent showers", 85: "snow showers", 86: "heavy snow showers", 95: "thunderstorm",
    96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip
# Short forms that people put after a city, and the region or country code that each stands for.
SHORT_FORMS = dict(
    pair.split("=")
    for pair in (  # noqa: SIM905
        "al=alabama,ak=alaska,az=arizona,ar=arkansas,ca=california,co=colorado,ct=connecticut,de=delaware,"
        "fl=florida,ga=georgia,hi=hawaii,id=idaho,il=illinois,in=indiana,ia=iowa,ks=kansas,ky=kentucky,"
        "la=louisiana,me=maine,md=maryland,ma=massachusetts,mi=michigan,mn=minnesota,ms=mississippi,"
        "mo=missouri,mt=montana,ne=nebraska,nv=nevada,nh=new hampshire,nj=new jersey,nm=new mexico,"
        "ny=new york,nc=north carolina,nd=north dakota,oh=ohio,ok=oklahoma,or=oregon,pa=pennsylvania,"
        "ri=rhode island,sc=south carolina,sd=south dakota,tn=tennessee,tx=texas,ut=utah,vt=vermont,"
        "va=virginia,wa=washington,wv=west virginia,wi=wisconsin,wy=wyoming,dc=district of columbia,"
        "on=ontario,bc=british columbia,qc=quebec,ab=alberta,nsw=new south wales,usa=us,uk=gb,uae=ae,"
        "netherlands=nl,turkey=tr,korea=kr,czech republic=cz,united states of america=us"
    ).split(",")
)
# The geocoder searches the names of one language, so the script has to suggest which.
SCRIPTS = {"[ぁ-ヿ]": "ja", "[一-鿿]": "zh", "[가-힣]": "ko", "[а-я]": "ru", "[α-ω]": "el", "[א-ת]": "he",
           "[ء-ي]": "ar", "[ก-ฮ]": "th", "[अ-ह]": "hi"}  # fmt: skip
NOW = "weather_code,temperature_2m,apparent_temperature,relative_humidity_2m,wind_speed_10m"
DAILY = "weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max"
EXAMPLES = [
    FormExample(
        "Is it wet in Lima?",
        [Use("This is about the weather.", "get_weather", {"city": "Lima"}, "Rain, 19 °C")],
        "Yes, it rains.",
    ),
]


def weather_tool(client: httpx.AsyncClient, services: Services) -> Tool:
    @tool(repeatable=True, reach="web", trust="model", examples=EXAMPLES)
    async def get_weather(
        city: str, context: Context, days: Annotated[int, Field(ge=1, le=16)] = 1
    ) -> str | Output:
        """Weather now and forecast. city: in English, any region after a comma. days=1 is today."""
        place = await _locate(client, services, checked_query(city, "city"), context.language)
        query = {
            "latitude": place["latitude"],
            "longitude": place["longitude"],
            "timezone": "auto",
            "current": NOW,
            "daily": DAILY,
            "forecast_days": days,
        }
        forecast = await fetch_json(client, "The weather service", services.forecast_url, params=query)
        text = _report(place, forecast, f"Now ({forecast['current']['time'][11:]} local)")
        return Output(text, gist=_report(place, forecast, "Now")) if context.watched else text

    return get_weather


async def _locate(client: httpx.AsyncClient, services: Services, city: str, language: str) -> Place:
    if point := re.fullmatch(r"(-?\d+\.\d+)[, ]+(-?\d+\.\d+)", city):  # a location that someone shared
        return {
            "name": f"Latitude {point[1]}, longitude {point[2]}",
            "latitude": point[1],
            "longitude": point[2],
        }
    name, *regions = (part.strip() for part in re.split("[,，、]", city))
    script = next((code for letters, code in SCRIPTS.items() if re.search(letters, name.lower())), "en")

    async def search(name: str, language: str) -> list[Place]:
        query = {"name": name, "language": language, "count": 100 if regions else 10}
        reply = await fetch_json(client, "The weather service", services.geocoding_url, params=query)
        return list(reply.get("results", []))

    # Large Chinese cities are listed with 市, "city", and villages of the same name without it.
    names = [name, f"{name}市"] if script == "zh" and not name.endswith("市") else [name]
    askers_language = language.partition("-")[0].lower()
    languages = dict.fromkeys([script, askers_language or script])
    replies = await asyncio.gather(*(search(each, code) for code in languages for each in names))
    places = [place for reply in replies for place in reply]
    places.sort(key=lambda place: _rank(place, name), reverse=True)
    for place in places:
        if _lies_in(place, regions):
            return place
    if places:
        others = "; ".join(list(dict.fromkeys(map(_label, places)))[:5])
        raise ToolError(f"No such place was found in that region. Places of that name: {others}.")
    raise ToolError('No place of that name was found. Give its English name, as "City" or "City, Country".')


def _lies_in(place: Place, regions: list[str]) -> bool:
    own_regions = {_folded(place.get(key, "")) for key in ("country", "country_code", "admin1", "admin2")}
    asked = [region for region in map(_folded, regions) if region]
    return all(region in own_regions or SHORT_FORMS.get(region) in own_regions for region in asked)


def _rank(place: Place, name: str) -> tuple[bool, int]:
    """Ranks by population, but a longer name last: the geocoder also finds Salem for Sale."""
    is_longer = re.match(re.escape(_folded(name)) + "[a-zа-я]", _folded(place["name"]))
    return not is_longer, place.get("population", 0)


def _folded(name: str) -> str:
    """Drops the case, dots and accents of a name, so that its spellings compare equal."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace(".", ""))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _label(place: Place) -> str:
    return ", ".join(dict.fromkeys(place[key] for key in ("name", "admin1", "country") if place.get(key)))


def _report(place: Place, forecast: dict[str, Any], present: str) -> str:
    return "\n".join([_label(place), *_describe(forecast, present), "Source: https://open-meteo.com"])


def _describe(forecast: dict[str, Any], present: str) -> list[str]:
    now = forecast["current"]
    daily = forecast["daily"]
    sky, actual, felt, humidity, wind = ("?" if now[key] is None else now[key] for key in NOW.split(","))
    lines = [
        f"{present}: {SKIES.get(now['weather_code'], sky)}, {actual} °C, "
        f"feels like {felt} °C, humidity {humidity}%, wind {wind} km/h"
    ]
    for day, code, low, high, chance in zip(daily["time"], *map(daily.get, DAILY.split(",")), strict=True):
        parts = []
        if code in SKIES:
            parts.append(SKIES[code])
        if low is not None and high is not None:
            parts.append(f"{low} to {high} °C")
        if chance is not None:
            parts.append(f"{chance}% chance of precipitation")
        outlook = ", ".join(parts) or "no data"
        lines.append(f"{date.fromisoformat(day):%a %Y-%m-%d}: {outlook}")
    return lines

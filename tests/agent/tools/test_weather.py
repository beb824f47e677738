import httpx
import pytest

from agent import Context, ToolError
from agent.tools.weather import weather_tool


async def weather(services, context=None, **arguments):
    async with httpx.AsyncClient(verify=False, trust_env=False) as client:
        return await weather_tool(client, services).run(arguments, context or Context())


@pytest.mark.parametrize(
    ("city", "place", "now"),
    [
        ("Beijing", "Beijing, China", "clear, 22.0 °C"),
        ("北京", "北京市, Beijing, China", "clear, 22.0 °C"),
        ("广州", "广州, Guangdong, China", "thunderstorm, 30.0 °C"),
        ("Москва", "Москва, Moscow, Russia", "overcast"),
        (" oslo, ", "Oslo, Norway", "light snow, -3.0 °C"),
        ("Paris", "Paris, Île-de-France, France", "12.0 °C"),
        ("Paris, France", "Paris, Île-de-France, France", "12.0 °C"),
        ("Paris, ile-de-france", "Paris, Île-de-France, France", "12.0 °C"),
        ("Paris, TX", "Paris, Texas, United States", "27.0 °C"),
        ("Paris, Texas, U.S.A.", "Paris, Texas, United States", "27.0 °C"),
        ("Sale", "Sale, England, United Kingdom", "overcast"),
    ],
)
async def test_names_the_place_that_it_chose(web, city, place, now):
    lines = (await weather(web.services, city=city)).splitlines()
    assert lines[0] == place
    assert now in lines[1]


async def test_a_line_a_day_even_without_data(web):
    days = (await weather(web.services, city="Oslo", days=16)).splitlines()[2:-1]
    assert len(days) == 16
    assert days[0].endswith("light snow, -8.0 to -3.0 °C, 40% chance of precipitation")
    assert days[-1].endswith("no data")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"city": "Atlantis"}, "No place of that name"),
        ({"city": "Paris, Norway"}, "Places of that name: Paris, Île-de-France, France; Paris, Texas"),
        ({"city": " "}, "1 to 300"),
        ({"city": "x" * 301}, "1 to 300"),
        ({"city": "Oslo", "days": 17}, "days"),
    ],
)
async def test_bad_input(web, arguments, message):
    with pytest.raises(ToolError, match=message):
        await weather(web.services, **arguments)


@pytest.mark.parametrize(("status", "message"), [(429, "rate limit"), (503, "HTTP 503"), (200, "not JSON")])
async def test_failing_service(web, status, message):
    web.fail_next(status, "<html>")
    with pytest.raises(ToolError, match=message):
        await weather(web.services, city="Oslo")

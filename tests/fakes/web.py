"""Open-Meteo, Wikipedia, SearXNG, Brave, Tavily and a plain web site, on loopback.

    async with FakeWeb() as web:
        tools = builtin_tools(client, web.services)
        url = web.page("/news", "<html>…</html>")

The weather, articles and search results are made up.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from html import escape
from urllib.parse import quote
from zoneinfo import ZoneInfo

from aiohttp import web

from agent.tools.builtin import Services

BRAVE_KEY, TAVILY_KEY = "brave-test-key", "tvly-test-key"


@dataclass
class Place:
    names: dict  # by language
    region: str
    country: str
    country_code: str
    population: int
    latitude: float
    longitude: float
    timezone: str
    temperature: float = 15.0
    weather_code: int = 3


CHINA, CST = ("China", "CN"), "Asia/Shanghai"
PLACES = [
    # As in the real service, 北京 finds a village first.
    Place({"en": "Beijing", "zh": "北京"}, "Chongqing", *CHINA, 0, 30.73, 108.67, CST),
    Place({"en": "Beijing", "zh": "北京市"}, "Beijing", *CHINA, 18960744, 39.91, 116.4, CST, 22.0, 0),
    Place({"en": "Shanghai", "zh": "上海"}, "Shanghai", *CHINA, 24874500, 31.22, 121.46, CST, 25.0, 2),
    Place({"en": "Guangzhou", "zh": "广州"}, "Guangdong", *CHINA, 16096724, 23.12, 113.25, CST, 30.0, 95),
    Place({"en": "Oslo"}, "Oslo", "Norway", "NO", 580000, 59.91, 10.75, "Europe/Oslo", -3.0, 71),
    Place({"en": "Moscow", "ru": "Москва"}, "Moscow", "Russia", "RU", 10381222, 55.8, 37.6, "Europe/Moscow"),
    Place({"en": "Paris"}, "Île-de-France", "France", "FR", 2138551, 48.85, 2.35, "Europe/Paris", 12.0, 61),
    Place({"en": "Paris"}, "Texas", "United States", "US", 24782, 33.66, -95.56, "America/Chicago", 27.0, 1),
    Place({"en": "Salem"}, "Oregon", "United States", "US", 175535, 44.94, -123.04, "America/Los_Angeles"),
    Place({"en": "Sale"}, "England", "United Kingdom", "GB", 134022, 53.43, -2.32, "Europe/London"),
]  # fmt: skip
ARTICLES = {
    "en": {
        "Oslo": "Oslo is the capital of Norway.",
        "Oslo Opera House": "The Oslo Opera House opened in 2008.",
        "Beijing": "Beijing is the capital of China.",
    },
    "zh": {"北京市": "北京市是中华人民共和国的首都。"},
    "no": {"Oslo": "Oslo er Norges hovedstad."},
}


def _meteo_error(reason):
    return web.json_response({"error": True, "reason": reason}, status=400)


class FakeWeb:
    """`services` searches through SearXNG, and lets read_url open 127.0.0.1 alone."""

    def __init__(self):
        self.places = list(PLACES)
        self.articles = {language: dict(articles) for language, articles in ARTICLES.items()}
        self.index = []  # what searches can find: (title, url, snippet)
        self.requests = []
        self.handlers = {
            ("GET", "/v1/search"): self._geocode,
            ("GET", "/v1/forecast"): self._forecast,
            ("GET", "/search"): self._searxng,
            ("GET", "/res/v1/web/search"): self._brave,
            ("POST", "/search"): self._tavily,
        } | {("GET", f"/{language}/w/api.php"): self._wikipedia for language in ARTICLES}
        self._failures = []

    async def __aenter__(self):
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.services = Services(
            geocoding_url=f"{self.url}/v1/search",
            forecast_url=f"{self.url}/v1/forecast",
            wikipedia_url=f"{self.url}/{{language}}/w/api.php",
            searxng_url=self.url,
            brave_url=f"{self.url}/res/v1/web/search",
            tavily_url=f"{self.url}/search",
            may_connect=lambda address: str(address) == "127.0.0.1",
        )
        self.with_brave = replace(self.services, searxng_url="", brave_api_key=BRAVE_KEY)
        self.with_tavily = replace(self.services, searxng_url="", tavily_api_key=TAVILY_KEY)
        text = "The Oslo Opera House is open daily from 10:00, and its roof is free to walk on."
        page = f"<html><head><title>Oslo Opera House</title></head><body><p>{text}</p></body></html>"
        self.index.append(("Oslo Opera House", self.page("/opera", page), text))
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def page(self, path, body=b"", content_type="text/html", status=200, headers=None):
        """Serve this at `path`, and give its address."""

        async def serve(request):
            data = body.encode() if isinstance(body, str) else body
            return web.Response(
                body=data, status=status, headers={"Content-Type": content_type, **(headers or {})}
            )

        self.handlers["GET", path] = serve
        return self.url + path

    def fail_next(self, status, body=""):
        """Give the next request this reply, whichever service it is for."""
        self._failures.append(web.Response(status=status, text=body))

    async def _handle(self, request):
        self.requests.append(request)
        if self._failures:
            return self._failures.pop(0)
        handler = self.handlers.get((request.method, request.path))
        return await handler(request) if handler else web.Response(status=404)

    async def _geocode(self, request):
        name, language = request.query.get("name"), request.query.get("language", "en")
        count = int(request.query.get("count", 10))
        if name is None or not 1 <= count <= 100:
            return _meteo_error("Parameter name is required, and count must be between 1 and 100.")
        results = []
        for place in self.places:
            local = place.names.get(language, place.names["en"])
            exact, prefix = local.lower() == name.lower(), local.lower().startswith(name.lower())
            if (len(name) == 2 and exact) or (len(name) > 2 and prefix):
                keys = ("latitude", "longitude", "timezone", "country", "country_code", "population")
                fields = {key: value for key in keys if (value := getattr(place, key))}
                results.append({"name": local, "admin1": place.region, "feature_code": "PPL", **fields})
        return web.json_response(
            {"generationtime_ms": 0.5} | ({"results": results[:count]} if results else {})
        )

    async def _forecast(self, request):
        query = request.query
        position = float(query.get("latitude", "nan")), float(query.get("longitude", "nan"))
        place = next((p for p in self.places if (p.latitude, p.longitude) == position), None)
        days = int(query.get("forecast_days", 7))
        if not place or not 0 <= days <= 16:
            return _meteo_error("Latitude, longitude or forecast days is invalid.")
        zone = place.timezone if query.get("timezone") == "auto" else "GMT"
        now, degrees = datetime.now(ZoneInfo(zone)), place.temperature
        current = {"weather_code": place.weather_code, "temperature_2m": degrees, "wind_speed_10m": 9.4}
        current |= {"apparent_temperature": degrees - 1, "relative_humidity_2m": 60}
        daily = {"weather_code": place.weather_code, "precipitation_probability_max": 40}
        daily |= {"temperature_2m_min": degrees - 5, "temperature_2m_max": degrees}
        reply = {"latitude": place.latitude, "longitude": place.longitude, "timezone": zone}
        try:
            if "current" in query:
                reply["current"] = {"time": f"{now:%Y-%m-%dT%H}:00", "interval": 900}
                reply["current"] |= {key: current[key] for key in query["current"].split(",")}
            if "daily" in query:
                reply["daily"] = {"time": [f"{now + timedelta(day):%Y-%m-%d}" for day in range(days)]}
                for key in query["daily"].split(","):  # the farthest day often has no data yet
                    reply["daily"][key] = [daily[key] if day < 15 else None for day in range(days)]
        except KeyError as key:
            return _meteo_error(f"Cannot initialize a variable from invalid String value {key}")
        return web.json_response(reply)

    async def _wikipedia(self, request):
        query, language = request.query, request.path.split("/")[1]
        if not re.fullmatch(r"\S+/\S+ (\(.+\) )?\S+/\S+", request.headers.get("User-Agent", "")):
            return web.Response(status=403, text="Please set a user-agent and respect our robot policy.")
        expected = {"action": "query", "format": "json", "formatversion": "2", "generator": "search"}
        if any(query.get(key) != value for key, value in expected.items()) or not query.get("gsrsearch"):
            return web.json_response({"error": {"code": "missingparam", "info": "A parameter must be set."}})
        found = [item for item in self.articles[language].items() if _matches(query["gsrsearch"], *item)]
        pages, props = [], query.get("prop", "").split("|")
        for index, (title, text) in enumerate(found[: int(query.get("gsrlimit", 10))], 1):
            page = {"pageid": 100 - index, "ns": 0, "title": title, "index": index}
            if "extracts" in props and ("exintro" in query or index == 1):
                page["extract"] = text if "explaintext" in query else f"<p>{text}</p>"
            if "info" in props and query.get("inprop") == "url":
                page["fullurl"] = f"https://{language}.wikipedia.org/wiki/{quote(title.replace(' ', '_'))}"
            pages.insert(0, page)  # pages come in order of id, not of rank
        return web.json_response({"batchcomplete": True} | ({"query": {"pages": pages}} if pages else {}))

    def _found(self, query):
        return [{"title": t, "url": u, "content": s} for t, u, s in self.index if _matches(query, t, s)]

    async def _searxng(self, request):
        if not (query := request.query.get("q")):
            return web.json_response({"error": "No query"}, status=400)
        if "!!" in query:
            return web.Response(status=302, headers={"Location": self.url})
        if request.query.get("format") != "json":
            return web.Response(text="<html></html>", content_type="text/html")
        empty = {key: [] for key in ("answers", "infoboxes", "suggestions", "unresponsive_engines")}
        return web.json_response({"query": query, "results": self._found(query), **empty})

    async def _brave(self, request):
        query, count = request.query.get("q", ""), int(request.query.get("count", 20))
        if (
            request.headers.get("X-Subscription-Token") != BRAVE_KEY
            or not 0 < len(query) <= 400
            or count > 20
        ):
            return web.json_response({"type": "ErrorResponse", "error": {"status": 422}}, status=422)
        results = [
            {
                "title": hit["title"],
                "url": hit["url"],
                "description": f"<strong>{escape(hit['content'])}</strong>",
            }
            for hit in self._found(query)[:count]
        ]
        return web.json_response({"type": "search"} | ({"web": {"results": results}} if results else {}))

    async def _tavily(self, request):
        if request.headers.get("Authorization") != f"Bearer {TAVILY_KEY}":
            return web.json_response({"detail": {"error": "Unauthorized: invalid API key."}}, status=401)
        body = await request.json()
        if not 0 < len(body.get("query", "")) <= 400:
            return web.json_response({"detail": {"error": "The query is invalid."}}, status=400)
        results = self._found(body["query"])[: body.get("max_results", 5)]
        return web.json_response({"query": body["query"], "results": results})


def _matches(query, *texts):
    return any(word in " ".join(texts).lower() for word in re.findall(r"\w{2,}", query.lower()))


def pdf(*pages, encrypted=False):
    """A PDF with one line of ASCII on each page. An empty line makes a page without text, as in a scan."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        stream = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET" if text else "0 0 99 99 re f"
        layout = "/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{layout}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{lock if encrypted else ''}>>"
    return f"{body}xref\n0 {len(objects) + 1}\n{table}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()

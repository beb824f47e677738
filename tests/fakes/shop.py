"""A real FastAPI application on loopback. Its spec is the one that FastAPI generates, at /openapi.json."""

import asyncio
import socket
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse
from fastapi.security import APIKeyHeader, HTTPBearer
from pydantic import BaseModel

API_KEY = "shop-key/5f1c+9e"
BEARER_TOKEN = "shop-bearer-77ab"


class Item(BaseModel):
    name: str
    price: float
    parts: list["Item"] = []


def shop(requests=None):
    """Reading items is open to all. Changing them needs API_KEY, and /account needs BEARER_TOKEN."""
    app = FastAPI(generate_unique_id_function=lambda route: route.name)
    items = {"tea": Item(name="tea", price=3.5), "mug": Item(name="mug", price=8)}

    async def keyed(key: Annotated[str, Depends(APIKeyHeader(name="X-Shop-Key"))]):
        if key != API_KEY:
            raise HTTPException(403, f"{key} is not our key")

    @app.middleware("http")
    async def record(request, call_next):
        if requests is not None:
            requests.append(request)
        return await call_next(request)

    @app.get("/items")
    async def list_items(max_price: float = 1e9, names: Annotated[list[str] | None, Query()] = None):
        return [i.name for i in items.values() if i.price <= max_price and (not names or i.name in names)]

    @app.get("/items/{name}")
    async def get_item(name: str) -> Item:
        """One item, with its price in euros."""
        if name not in items:
            raise HTTPException(404, f"No item {name}")
        return items[name]

    @app.post("/items", dependencies=[Depends(keyed)], status_code=201)
    async def add_item(item: Item) -> Item:
        items[item.name] = item
        return item

    @app.put("/items/{name}", dependencies=[Depends(keyed)])
    async def replace_item(name: str, item: Item, price: Annotated[str, Header()] = "EUR"):
        items[name] = item
        return {"was": name, "now": item.name, "price": f"{item.price:g} {price}"}

    @app.delete("/items/{name}", dependencies=[Depends(keyed)], status_code=204)
    async def delete_item(name: str):
        items.pop(name, None)

    @app.get("/account", dependencies=[Depends(HTTPBearer())])
    async def account(request: Request, response: Response):
        if request.headers["Authorization"] != f"Bearer {BEARER_TOKEN}":
            raise HTTPException(401)
        response.set_cookie("session", "one-chat")
        return {"token": BEARER_TOKEN, "key": request.headers.get("X-Shop-Key")}

    @app.get("/go")
    async def go(to: str):
        return RedirectResponse(to)

    @app.get("/logo")
    async def logo():
        return Response(b"\x89PNG\r\n", media_type="image/png")

    @app.get("/export")
    async def export():
        named = {"Content-Disposition": "attachment; filename*=UTF-8''%D0%9C%D0%B0%D1%80%D1%82.xlsx"}
        return Response(
            b"PK", 200, named, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
        )

    @app.get("/ledger")
    async def endless_ledger():
        async def lines():
            while True:
                yield "sold one tea\n" * 5_000
                await asyncio.sleep(0)

        return StreamingResponse(lines(), media_type="text/plain")

    return app


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self):  # they are the test run's
        yield


@asynccontextmanager
async def serving(app, port=0):
    """Any ASGI application on loopback. Leaving cuts its connections, as a crash would."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            server.should_exit = True
            await task


def running_shop(port=0, requests=None):
    """`async with running_shop() as url`. Each request that it gets is appended to `requests`."""
    return serving(shop(requests), port)

import asyncio
import json

import pytest
import pytest_asyncio
from fastapi import FastAPI, Request

from agent import File, ToolError
from agent.tool import Output
from agent.toolsources.openapi import tools as openapi
from tests.agent.toolsources.own import call, named, opened, until
from tests.fakes.shop import API_KEY, BEARER_TOKEN, free_port, running_shop, serving

TEXT = {"type": "string"}
pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")


@shared
async def shop():
    requests = []
    async with running_shop(requests=requests) as url:
        yield url, requests


@shared
async def box(tmp_path_factory, shop):
    api = {"spec": f"{shop[0]}/openapi.json", "api_key": "${KEY}", "bearer_token": BEARER_TOKEN}
    async with opened(tmp_path_factory.mktemp("shop"), apis={"shop": api}, variables={"KEY": API_KEY}) as box:
        yield box


@pytest.fixture
def requests(shop):
    """What the shop gets during this test."""
    shop[1].clear()
    return shop[1]


@shared
async def mirror():
    """A server that replies with the request that it got."""
    app = FastAPI()

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    async def reflect(request: Request):
        path, body = request.scope["raw_path"].decode(), (await request.body()).decode()
        return {"path": path, "query": request.query_params.multi_items(), "body": body, **request.headers}

    async with serving(app) as url:
        yield url


@pytest.fixture
def mirrored(tmp_path, mirror):
    """Opens a 3.0 spec in a file, for the mirror."""

    def open_spec(paths, components=None, **api):
        servers = [{"url": mirror + "/{version}/", "variables": {"version": {"default": "v1"}}}]
        spec = {"openapi": "3.0.3", "servers": servers, "paths": paths, "components": components or {}}
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        return opened(tmp_path, apis={"x": {"spec": "spec.json", **api}})

    return open_spec


def posting(schema, media_type="application/json"):
    return {"post": {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


async def test_an_entry_sets_how_long_a_call_may_take(mirrored):
    app = FastAPI()
    given_up = asyncio.Event()
    app.get("/report")(given_up.wait)
    async with serving(app) as url, mirrored({"/report": {"get": {}}}, base_url=url, timeout=0.05) as box:
        [tool] = box.tools
        assert tool.timeout == 0.05
        with pytest.raises(ToolError, match="ReadTimeout"):
            await call(box, tool.name)
        given_up.set()


async def test_operations_become_tools_and_only_get_needs_no_approval(box):
    tools = named(box)
    changing = {"shop__add_item", "shop__replace_item", "shop__delete_item"}
    assert {name for name, tool in tools.items() if tool.approval} == changing
    assert {name for name, tool in tools.items() if not tool.repeatable} == changing
    assert {name for name, tool in tools.items() if tool.writes} == changing
    assert tools["shop__get_item"].source == "api:shop"
    assert "price in euros" in tools["shop__get_item"].description
    assert tools["shop__add_item"].parameters["required"] == ["name", "price"]
    assert "$ref" not in json.dumps([tool.parameters for tool in box.tools])


async def test_path_query_header_and_body(box):
    name = "blå 100%?#"
    await call(box, "shop__add_item", name=name, price=2, parts=[{"name": "lid", "price": 1}])
    assert json.loads(await call(box, "shop__get_item", name=name))["parts"][0]["name"] == "lid"
    assert await call(box, "shop__list_items", names=["tea", "mug"], max_price=5) == '["tea"]'
    assert await call(box, "shop__delete_item", name=name) == "HTTP 204 No Content"
    assert await call(box, "shop__list_items", names=None) == '["tea","mug"]'
    clashing = await call(box, "shop__replace_item", name="tea", body_name="chai", price="NOK", body_price=40)
    assert json.loads(clashing) == {"was": "tea", "now": "chai", "price": "40 NOK"}


async def test_the_apis_own_errors_reach_the_model(box):
    with pytest.raises(ToolError, match=r"(?s)HTTP 404.*No item soup"):
        await call(box, "shop__get_item", name="soup")
    with pytest.raises(ToolError, match=r"(?s)HTTP 422.*valid number"):
        await call(box, "shop__add_item", name="soup", price="cheap")


async def test_bad_and_oversized_arguments_send_nothing(box, requests):
    climbing = ["..", ".", "", "../account", "%2e%2e", "a%2Fb", "..\\account", "//127.0.0.1/", ["..", "/"]]
    for arguments in [{}, {"name": "tea", "url": "x"}, *({"name": n} for n in [*climbing, "x" * 70_000])]:
        with pytest.raises(ToolError, match="Bad arguments"):
            await call(box, "shop__get_item", **arguments)
    with pytest.raises(ToolError, match="one line"):
        await call(box, "shop__replace_item", name="a", body_name="a", body_price=1, price="a\r\nHost: b")
    with pytest.raises(ToolError, match="over 1,000,000 bytes"):
        await call(box, "shop__add_item", name="x" * 1_000_001, price=1)
    assert requests == []


async def test_endless_and_binary_replies(box):
    ledger = await call(box, "shop__endless_ledger")
    assert ledger.startswith("[Only the start") and len(ledger) < openapi.MAX_BODY_BYTES + 100
    assert await call(box, "shop__logo") == Output("", (File("logo.png", b"\x89PNG\r\n"),))
    assert [file.name for file in (await call(box, "shop__export")).files] == ["Март.xlsx"]


async def test_credentials_reach_the_api_alone_and_cookies_are_not_kept(box, requests):
    assert json.loads(await call(box, "shop__account")) == {"token": "[secret]", "key": "[secret]"}
    assert "[secret]" in await call(box, "shop__go", to="/account")
    assert not any("cookie" in request.headers for request in requests)
    elsewhere = []
    async with running_shop(requests=elsewhere) as other:
        with pytest.raises(ToolError, match="another host"):
            await call(box, "shop__go", to=f"{other}/account")
    assert elsewhere == []


async def test_a_spec_on_another_host_gets_no_credentials(tmp_path, shop, requests, mirror):
    api = {"spec": f"{shop[0]}/openapi.json", "base_url": mirror, "bearer_token": BEARER_TOKEN}
    async with opened(tmp_path, apis={"shop": api | {"operations": ["account", "GET /items"]}}) as box:
        assert list(named(box)) == ["shop__account", "shop__list_items"]
        assert json.loads(await call(box, "shop__account"))["authorization"] == "Bearer [secret]"
    assert [request.headers.get("authorization") for request in requests] == [None]


async def test_a_spec_that_is_down_at_start_is_retried(tmp_path):
    port = free_port()
    async with opened(tmp_path, apis={"shop": {"spec": f"http://127.0.0.1:{port}/openapi.json"}}) as box:
        assert "ConnectError" in box.status()["api:shop"]
        async with running_shop(port):
            await until(lambda: box.tools)
        with pytest.raises(ToolError, match="ConnectError"):
            await call(box, "shop__list_items")


async def test_an_unusable_api_says_why(tmp_path, monkeypatch, shop):
    monkeypatch.setattr(openapi, "MAX_SPEC_BYTES", 100_000)
    (tmp_path / "old.yaml").write_text("swagger: '2.0'")
    (tmp_path / "bare.yaml").write_text("openapi: 3.1.0\npaths: {/a: {get: {}}}")
    url = shop[0]
    apis = {
        "HTTP 404": {"spec": f"{url}/nothing"},
        "over 100,000 bytes": {"spec": f"{url}/ledger"},
        "no operation lst": {"spec": f"{url}/openapi.json", "operations": ["lst"]},
        "not an OpenAPI 3": {"spec": "old.yaml"},
        "gone.yaml": {"spec": "gone.yaml"},
        "set base_url": {"spec": "bare.yaml"},
        "set api_key_header": {"spec": "bare.yaml", "base_url": url, "api_key": "some-key"},
    }
    async with opened(tmp_path, apis=apis) as box:
        for cause in apis:
            assert cause in box.status()[f"api:{cause}"]


async def test_styles_shared_parameters_and_forms(mirrored):
    parameters = [
        {"in": "query", "name": "ids[]", "explode": False},
        {"in": "query", "name": "filter", "style": "deepObject"},
        {"in": "query", "name": "on"},
        {"in": "header", "name": "Host"},
    ]
    paths = {
        "/a/{id}": {
            "parameters": [{"$ref": "#/components/parameters/a~1b"}],
            "get": {"parameters": parameters},
        },
        "/form": posting({"properties": {"tags": {"type": "array"}}}, "application/x-www-form-urlencoded"),
        "/list": posting({"type": "array", "items": TEXT}),
        "/upload": posting(TEXT, "multipart/form-data"),
        "/flawed": {"get": {"parameters": [{"$ref": "other.yaml#/id"}]}},
    }
    components = {"parameters": {"a/b": {"in": "path", "name": "id", "schema": {"type": "integer"}}}}
    async with mirrored(paths, components) as box:
        assert list(named(box)) == ["x__get_a_id", "x__post_form", "x__post_list"]
        assert "POST /upload: a body of type" in box.status()["api:x"] and "/flawed" in box.status()["api:x"]
        assert list(named(box)["x__get_a_id"].parameters["properties"]) == ["id", "ids__", "filter", "on"]
        seen = json.loads(await call(box, "x__get_a_id", id=0, ids__=[1, 2], filter={"a": "b&c"}, on=False))
        assert seen["path"] == "/v1/a/0"
        assert seen["query"] == [["ids[]", "1,2"], ["filter[a]", "b&c"], ["on", "false"]]
        assert json.loads(await call(box, "x__post_form", tags=["a b", "c"]))["body"] == "tags=a+b&tags=c"
        assert json.loads(await call(box, "x__post_list", body=["a"]))["body"] == '["a"]'


async def test_a_body_gets_its_types_and_real_names_and_null_still_clears_a_field(mirrored):
    inner = {"properties": {"@id": {"type": "integer"}, "note": TEXT}}
    async with mirrored({"/a": posting({"properties": {"part": inner, "on": {"type": "boolean"}}})}) as box:
        body = json.loads(await call(box, "x__post_a", part={"_id": "4", "note": None}, on="true"))["body"]
    assert json.loads(body) == {"part": {"@id": 4, "note": None}, "on": True}


async def test_only_a_parameter_that_is_an_object_adds_names_to_the_query(mirrored):
    schemas = {"q": TEXT, "near": {"anyOf": [{"properties": {"x": TEXT}}, {"type": "null"}]}}
    parameters = [{"in": "query", "name": name, "schema": schema} for name, schema in schemas.items()]
    async with mirrored({"/a": {"get": {"parameters": parameters}}}) as box:
        assert json.loads(await call(box, "x__get_a", near={"x": "1"}))["query"] == [["x", "1"]]
        with pytest.raises(ToolError, match="q: must not be an object"):
            await call(box, "x__get_a", q={"_method": "DELETE"})


async def test_a_parameter_with_a_name_that_some_providers_refuse(mirrored):
    async with mirrored({"/a": {"get": {"parameters": [{"in": "query", "name": "größe"}]}}}) as box:
        assert box.tools[0].parameters["properties"] == {"gr__e": {"description": "größe"}}
        assert json.loads(await call(box, "x__get_a", gr__e=3))["query"] == [["größe", "3"]]


@pytest.mark.parametrize(
    ("place", "where", "seen"),
    [
        ("query", "query", [["k", "[secret]"]]),
        ("header", "k", "[secret]"),
        ("cookie", "cookie", "k=[secret]"),
    ],
)
async def test_the_key_goes_where_the_spec_says_and_is_no_parameter(mirrored, place, where, seen):
    paths = {"/a": {"get": {"summary": f"Use {API_KEY}", "parameters": [{"in": place, "name": "k"}]}}}
    components = {"securitySchemes": {"key": {"type": "apiKey", "in": place, "name": "k"}}}
    async with mirrored(paths, components, api_key=API_KEY) as box:
        assert (box.tools[0].description, box.tools[0].parameters["properties"]) == ("Use [secret]", {})
        assert json.loads(await call(box, "x__get_a"))[where] == seen


async def test_references_that_inherit_loop_or_multiply(mirrored):
    schemas = {f"L{n}": {"properties": {key: ref(f"L{n + 1}") for key in "abcdefghij"}} for n in range(40)}
    schemas |= {f"M{n}": {"allOf": [ref(f"M{n + 1}"), ref(f"M{n + 1}")]} for n in range(40)}
    schemas |= {
        "Loop": ref("Loop"),
        "Base": {"properties": {"id": TEXT | {"readOnly": True}, "name": TEXT}, "required": ["id", "name"]},
        "Pet": {"allOf": [ref("Base"), ref("Pet"), {"properties": {"odd": ref("Loop"), "m": ref("M0")}}]},
    }
    paths = {"/wide": posting(ref("L0")), "/pet": posting(ref("Pet"))}
    async with mirrored(paths, {"schemas": schemas}) as box:
        pet, wide = (tool.parameters for tool in box.tools)
    assert pet == {"type": "object", "properties": {"name": TEXT, "odd": {}, "m": {}}, "required": ["name"]}
    assert len(wide["properties"]["a"]["properties"]) == 10 and len(json.dumps(wide)) < 10_000


async def test_yaml_keeps_its_words_and_aliases_cannot_multiply(tmp_path):
    aliases = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    schema = "{enum: [NO, on, 012, 2026-01-01, 7], default: *a60}"
    operation = (
        f"{{summary: *a60, parameters: [{{in: query, name: no, description: *a60, schema: {schema}}}]}}"
    )
    spec = f"openapi: 3.0.0\nx-0: &a0 []\n{aliases}paths: {{/a: {{get: {operation}}}}}\n"
    (tmp_path / "spec.yml").write_text(spec, encoding="utf-8-sig", newline="\r\n")
    async with opened(tmp_path, apis={"x": {"spec": "spec.yml", "base_url": "http://127.0.0.1"}}) as box:
        assert box.tools[0].parameters["properties"] == {
            "no": TEXT | {"enum": ["NO", "on", "012", "2026-01-01", "7"]}
        }

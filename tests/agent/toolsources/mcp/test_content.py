"""Listings and results as servers really send them."""

import base64
import json

import pytest
from mcp import types

from agent import File, ToolError
from agent.tool import Output
from agent.toolsources import response_body
from agent.toolsources.mcp import content as mcp_results
from tests.agent.toolsources.own import call, named, opened, until
from tests.fakes.mcp_server import notes_server, running_listing, running_mcp
from tests.fakes.shop import serving

TEXT = {"type": "string"}
PLAIN = {"name": "plain", "inputSchema": {"type": "object"}}
PNG = {"type": "image", "data": "iVBORw==", "mimeType": "image/png"}


def result(*blocks, **more):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return mcp_results.of_call(types.CallToolResult.model_validate({"content": content, **more}), "shot")


def blob(uri, media_type, data=b"\xff1"):
    resource = {"uri": uri, "mimeType": media_type, "blob": base64.b64encode(data).decode()}
    return {"type": "resource", "resource": resource}


async def test_odd_tools_are_repaired_or_left_out_alone(tmp_path):
    union = {"oneOf": [{"properties": {"$id": {"type": "integer"}}}, {"properties": {"name": TEXT}}]}
    listing = [
        PLAIN | {"outputSchema": {"type": "array"}, "annotations": {"readOnlyHint": "yes"}, "description": 7},
        {"name": "union", "inputSchema": union, "outputSchema": {"type": "object", "required": ["x"]}},
        {"name": "bare"},
        {"name": "text", "inputSchema": TEXT},
        {"name": "lost", "inputSchema": {"$ref": "other.json"}},
        {"description": "nameless"},
        None,
    ]
    async with running_listing(listing) as url, opened(tmp_path, servers={"x": {"url": url}}) as box:
        assert list(named(box)) == ["x__bare", "x__plain", "x__union"]
        assert named(box)["x__plain"].approval
        assert all(
            word in box.status()["mcp:x"] for word in ("text: its input", "lost: its schema", "no name")
        )
        assert json.loads(await call(box, "x__union", _id="7", name=None)) == {"$id": 7}


async def test_an_entry_can_list_its_tools(tmp_path):
    async with running_mcp() as url:
        servers = {"notes": {"url": url, "tools": ["add", "s*", "ad"]}}
        async with opened(tmp_path, servers=servers) as box:
            assert list(named(box)) == ["notes__add", "notes__save_note", "notes__setting"]
            assert box.status() == {"mcp:notes": "left out ad: the server has no such tool"}


async def test_a_thousand_tools_stay_the_same_objects_while_the_list_changes(tmp_path):
    listing = [PLAIN | {"name": f"t{number}"} for number in range(1_000)]
    async with running_listing(listing) as url, opened(tmp_path, servers={"x": {"url": url}}) as box:
        before = named(box)
        listing[0] = listing[0] | {"description": "New words."}
        assert (await box.reload()).changed == ["x__t0"]
        assert [name for name, tool in named(box).items() if tool is not before[name]] == ["x__t0"]


@pytest.mark.parametrize(
    ("hints", "writes"),
    [
        ({"readOnlyHint": False}, True),
        ({"destructiveHint": True}, True),
        ({"readOnlyHint": False, "idempotentHint": True}, False),
        ({"readOnlyHint": True, "destructiveHint": True}, False),
    ],
)
async def test_a_tool_that_its_server_says_writes_is_not_repeated(tmp_path, hints, writes):
    listing = [PLAIN | {"annotations": hints}]
    async with running_listing(listing) as url, opened(tmp_path, servers={"x": {"url": url}}) as box:
        assert bool(box.tools[0].writes) == writes


@pytest.mark.parametrize("handshake", [False, True])
@pytest.mark.slow
async def test_resources_are_listed_and_read(tmp_path, handshake):
    server = notes_server(handshake)
    for number in range(105):
        server.resource(f"note://all/{number}", name=f"Note {number}")(lambda: "Buy tea.")
    server.resource("scan://{page}", name="Scan", mime_type="application/pdf")(lambda page: b"%PDF")
    async with (
        serving(server.streamable_http_app()) as url,
        opened(tmp_path, servers={"notes": {"url": f"{url}/mcp"}}) as box,
    ):
        assert not named(box)["notes__read_resource"].approval
        lines = (await call(box, "notes__list_resources")).splitlines()
        assert (lines[0], lines[-1]) == ("scan://{page} | Scan", "[And 6 more: narrow the list]")
        assert await call(box, "notes__list_resources", containing="note 104") == "note://all/104 | Note 104"
        assert await call(box, "notes__read_resource", uri="note://all/3") == "Buy tea."
        assert await call(box, "notes__read_resource", uri="scan://2") == Output(
            "", (File("resource-2.pdf", b"%PDF"),)
        )
        with pytest.raises(ToolError, match="nothing"):
            await call(box, "notes__read_resource", uri="note://nothing")


async def test_a_link_brings_the_tool_that_follows_it(tmp_path):
    async with running_mcp() as url, opened(tmp_path, servers={"notes": {"url": url}}) as box:
        assert "notes__read_resource" not in named(box)
        await call(box, "notes__attachments")
        await until(lambda: "notes__read_resource" in named(box))


@pytest.mark.parametrize(
    ("texts", "structured", "adds"),
    [
        (["2 orders found."], {"ids": [7, 9]}, True),
        (["2"], {"count": 2, "ids": [7, 9]}, True),
        (["1"], {"paid": True}, True),
        ([], {"result": []}, True),
        (["4"], {"result": 4}, False),
        (["4"], {"content": "4"}, False),
        (["a", "b"], {"result": ["a", "b"]}, False),
        (['{"b": 1,\n "a": "é"}'], {"a": "é", "b": 1}, False),
        (["Found:", '{"a": 1}'], {"a": 1}, False),
        (["Done."], {}, False),
    ],
)
def test_structured_content_is_added_unless_it_repeats_the_text(texts, structured, adds):
    assert result(*texts, structuredContent=structured) == "\n".join(texts + [json.dumps(structured)] * adds)


def test_a_files_bytes_do_not_reach_the_model_through_structured_content():
    assert result(PNG, structuredContent={"content": [PNG]}).text == ""
    assert result(PNG, structuredContent={"png": PNG["data"], "w": 1}).text == '{"png": "[the file]", "w": 1}'


def test_files_get_sensible_names():
    output = result(
        PNG,
        PNG | {"data": "data:image/png;base64,iVBORw"},
        blob("file:///srv/Q1%20plan.pdf?v=2", "application/pdf"),
        blob("x://a/..%2F..%5C.photo.jpeg", "image/jpeg"),
        blob("x://a/run.exe", "image/png"),
        blob("x://a/" + "я" * 300, "application/x-odd"),
        blob("x://a/b.csv", "text/csv", b"a,b"),
        PNG | {"data": "A"},
    )
    names = ["shot.png", "shot-2.png", "Q1 plan.pdf", "photo.jpeg", "run.png", "я" * 60 + ".bin"]
    assert [file.name for file in output.files] == names
    assert output.files[0].data == output.files[1].data == b"\x89PNG"
    assert output.text == "a,b\n[A file that the server sent damaged]"


def test_files_are_bounded_and_the_model_is_told(monkeypatch):
    many = result(*[PNG] * 11)
    assert len(many.files) == 10 and "shot-11.png is left out" in many.text
    monkeypatch.setattr(response_body, "MAX_FILE_BYTES", 7)
    assert result(PNG, PNG).text == "[The file shot-2.png is left out: a result can have 7 bytes]"

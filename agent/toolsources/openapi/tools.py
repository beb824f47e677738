"""Web APIs as tools, through their OpenAPI specs."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import aclosing
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode

import httpx
from pydantic import BaseModel, ConfigDict

from agent.tool import Arguments, Context, Output, Tool, ToolError
from agent.toolsources import config, response_body
from agent.toolsources.config import Seconds
from agent.toolsources.openapi.spec import FORM, Input, Operation, Spec
from agent.toolsources.placeholders import Filled
from agent.toolsources.response_body import ResultBuilder, is_text
from agent.toolsources.schema import as_text
from agent.toolsources.source import Publish, Source, SourceError, cause, left_out, with_trust

MAX_SPEC_BYTES = 30_000_000
MAX_BODY_BYTES = 1_000_000
MAX_REDIRECTS = 5
SPEC_SECONDS = 60
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class Api(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    spec: Filled
    base_url: Filled | None = None
    operations: list[Filled] | None = None
    api_key: Filled | None = None
    api_key_header: Filled | None = None
    bearer_token: Filled | None = None
    trust_links: bool = False
    timeout: Seconds = config.DEFAULT_TIMEOUT_SECONDS  # for one call

    @property
    def spec_is_remote(self) -> bool:
        return self.spec.startswith(("http://", "https://"))

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.bearer_token}"} if self.bearer_token else {}


def sources(path: Path, variables: Mapping[str, str], client: httpx.AsyncClient) -> list[Source]:
    apis, secrets = config.read(path, dict[str, Api], variables)

    def source(name: str, api: Api) -> Source:
        async def serve(publish: Publish) -> None:
            if api.spec_is_remote:
                data = await _download(api, client)
            else:
                data = await asyncio.to_thread((path.parent / api.spec).read_bytes)
            tools, problem = await asyncio.to_thread(_tools, api, data, client)
            with_trust(publish, api.trust_links)(tools, problem)

        in_addresses = config.credentials([("", api.spec), ("", api.base_url or "")])
        own = [*secrets, *in_addresses, api.api_key or "", api.bearer_token or ""]
        return Source(f"api:{name}", serve, name, own, retry=api.spec_is_remote, version=api)

    return [source(name, api) for name, api in apis.items()]


async def _download(api: Api, client: httpx.AsyncClient) -> bytes:
    # Specs are often kept on someone else's host. On a redirect to one, httpx drops this header itself.
    at_home = api.base_url and _origin(httpx.URL(api.base_url)) == _origin(httpx.URL(api.spec))
    headers = api.authorization if at_home else {}
    async with (
        asyncio.timeout(SPEC_SECONDS),
        client.stream(
            "GET", api.spec, headers=headers, follow_redirects=True, timeout=SPEC_SECONDS
        ) as response,
    ):
        if not response.is_success:
            raise SourceError(f"the spec's address answered HTTP {response.status_code}")
        data = await _read(response, MAX_SPEC_BYTES)
        if len(data) > MAX_SPEC_BYTES:
            raise SourceError(f"the spec is over {MAX_SPEC_BYTES:,} bytes")
        return data


def _tools(api: Api, data: bytes, client: httpx.AsyncClient) -> tuple[list[Tool], str]:
    """Make a tool of each chosen operation, and return them with a line on those that are left out."""
    try:
        spec = Spec(config.parse(data, api.spec))
    except ValueError as error:
        raise SourceError(f"the spec is {error}") from None
    routes = list(spec.routes())
    uses = Counter(name_in_spec for name_in_spec, _, _ in routes)
    if api.operations is not None:
        chosen = set(api.operations)  # each by its name, or as in "GET /pets"
        unknown = chosen - {*uses, *(f"{method} {path}" for _, method, path in routes)}
        if unknown:
            raise SourceError(f"the spec has no operation {', '.join(sorted(unknown))}")
        routes = [
            (name, method, path) for name, method, path in routes if {name, f"{method} {path}"} & chosen
        ]
    tools = []
    faults = {}
    for name_in_spec, method, path in routes:
        try:
            distinct = name_in_spec if uses[name_in_spec] == 1 else f"{name_in_spec} {method} {path}"
            operation = spec.operation(distinct, method, path, api.api_key_header)
        except (SourceError, LookupError, TypeError, AttributeError) as error:  # published specs have flaws
            faults[f"{method} {path}"] = cause(error)
        else:
            tools.append(_tool(api, operation, client))
    if not tools:
        raise SourceError(
            "; ".join(filter(None, ["the spec has no operation that can be used", left_out(faults)]))
        )
    return tools, left_out(faults)


def _tool(api: Api, operation: Operation, client: httpx.AsyncClient) -> Tool:
    spec_address = httpx.URL(
        api.spec if api.spec_is_remote else ""
    )  # the spec's server may be relative to it
    base = httpx.URL(api.base_url or spec_address.join(operation.server))
    if base.scheme not in ("http", "https") or not base.host:
        raise SourceError("set base_url to an address that starts with http:// or https://")
    if api.api_key and not operation.key:
        raise SourceError("the spec does not say where an API key goes, so set api_key_header")

    async def run(arguments: Arguments, context: Context) -> str | Output:
        try:
            request = _request(api, base, operation, operation.shape.fit(arguments))
            request.headers["User-Agent"] = client.headers["User-Agent"]
            return await _send(client, request, operation.name)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise ToolError(f"Bad arguments. {error}.") from None
        except httpx.HTTPError as error:
            harmless = reads or isinstance(error, httpx.ConnectError)
            doubt = "" if harmless else " It may still have taken effect."
            raise ToolError(f"The request failed ({type(error).__name__}).{doubt}") from None

    reads = operation.method == "GET"
    return Tool(
        operation.name,
        operation.description,
        operation.shape.parameters(),
        run,
        approval=not reads,
        repeatable=reads,
        trust="outside",
        writes=not reads,
        timeout=api.timeout,
    )


def _request(api: Api, base: httpx.URL, operation: Operation, arguments: Arguments) -> httpx.Request:
    """Put each argument in its place, add the credentials, and raise ToolError for a bad argument."""
    path = operation.path
    query: list[tuple[str, str]] = []
    headers = httpx.Headers({"Accept-Encoding": "identity"})
    body: Any = {} if operation.needs_body else None
    for label, value in _checked(arguments, operation.inputs).items():
        each = operation.inputs[label]
        if each.place == "query":
            # An object's keys become parameters, so it could add one that the spec never offered.
            shape = operation.shape.fields[label]
            kinds = [option.kind for option in [shape, *shape.options]]
            if isinstance(value, dict) and each.style == "form" and "object" not in kinds:
                raise ToolError(f"Bad arguments. {label}: must not be an object.")
            query += _query_pairs(each, value)
        elif each.place == "path":
            text = _joined(each, value)
            # Servers decode %2F before they route, so an escaped slash would still reach another operation.
            if re.search(r"[/\\]|^\.*$", unquote(text)):
                raise ToolError(f"Bad arguments. {label}: must not be empty, only dots, or hold a slash.")
            path = path.replace(f"{{{each.name}}}", quote(text, safe=","))
        elif each.place == "header":
            text = _joined(each, value)
            if not re.fullmatch("[ -~]*", text):
                raise ToolError(f"Bad arguments. {label}: must be one line of ASCII.")
            headers[each.name] = text.strip()
        elif each.place == "body":
            body = value
        else:
            body = (body or {}) | {each.name: value}

    headers.update(api.authorization)
    if api.api_key and operation.key:
        place, name = operation.key
        if place == "query":
            query = [pair for pair in query if pair[0] != name]
            query.append((name, api.api_key))
        elif place == "cookie":
            headers.update({"Cookie": f"{name}={api.api_key}"})
        else:
            headers.update({name: api.api_key})

    content = b""
    if body is not None and operation.media_type:
        headers["Content-Type"] = operation.media_type
        content = _encoded(body, operation.media_type).encode()
    if len(content) > MAX_BODY_BYTES:
        raise ToolError(f"Bad arguments. The body is over {MAX_BODY_BYTES:,} bytes.")
    url = httpx.URL(str(base.copy_with(query=None, fragment=None)).rstrip("/") + path)
    url = url.copy_with(params=[*base.params.multi_items(), *url.params.multi_items(), *query])
    # The client does not build it, because its cookies would carry one chat's session into another.
    timeout = {"timeout": httpx.Timeout(api.timeout).as_dict()}
    return httpx.Request(operation.method, url, headers=headers, content=content, extensions=timeout)


def _checked(arguments: Arguments, inputs: Mapping[str, Input]) -> Arguments:
    """Return the arguments to send, or raise ToolError if one is unknown or missing."""
    # Models send null for what they mean to leave out. In a body it can mean "clear this".
    fields = {label for label, each in inputs.items() if each.place == "field"}
    given = {label: value for label, value in arguments.items() if value is not None or label in fields}
    faults = [f"{label}: unknown" for label in given if label not in inputs]
    faults += [f"{label}: missing" for label, each in inputs.items() if each.required and label not in given]
    if faults:
        raise ToolError(f"Bad arguments. {'; '.join(faults)}. It takes: {', '.join(inputs) or 'nothing'}.")
    return given


def _joined(each: Input, value: Any) -> str:
    """Write a value as one text, in the style that the spec gives its parameter."""
    if each.style == "json" or not isinstance(value, list | dict):
        return as_text(value)
    if isinstance(value, dict):
        value = [f"{key}{'=' if each.explode else ','}{as_text(item)}" for key, item in value.items()]
    return DELIMITERS.get(each.style, ",").join(map(as_text, value))


def _query_pairs(each: Input, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, dict) and each.style == "deepObject":
        return [(f"{each.name}[{key}]", as_text(item)) for key, item in value.items()]
    if isinstance(value, dict) and each.explode:
        return [(key, as_text(item)) for key, item in value.items()]
    if isinstance(value, list) and each.explode:
        return [(each.name, as_text(item)) for item in value]
    return [(each.name, _joined(each, value))]


def _encoded(body: Any, media_type: str) -> str:
    if media_type.startswith(FORM) and isinstance(body, dict):
        pairs: list[tuple[str, str]] = []
        for key, value in body.items():
            items = value if isinstance(value, list) else [value]
            pairs += [(key, as_text(item)) for item in items if item is not None]
        return urlencode(pairs)
    return json.dumps(body) if "json" in media_type else as_text(body)


async def _send(client: httpx.AsyncClient, request: httpx.Request, name: str) -> str | Output:
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True, follow_redirects=False)) as response:
            following = response.next_request
            if not following:
                return await _result(response, name)
        if _origin(following.url) != _origin(request.url):
            raise ToolError("The API redirected to another host, which is not followed.")
        # httpx has put the client's cookies in place of the request's, which may hold the API key.
        following.headers.pop("Cookie", None)
        if "Cookie" in request.headers:
            following.headers.update({"cookie": request.headers["Cookie"]})
        request = following
    raise ToolError("The API redirected too many times.")


async def _result(response: httpx.Response, name: str) -> str | Output:
    kind = response.headers.get("Content-Type", "text/plain")
    status = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.is_success and not is_text(kind):
        data = await _read(response, response_body.MAX_FILE_BYTES)
        if not data:
            return status
        disposition = Message()
        result = ResultBuilder(name)
        disposition["Content-Disposition"] = response.headers.get("Content-Disposition", "")
        result.add_file(data, kind, disposition.get_filename() or response.url.path)
        return result.result
    data = await _read(response, MAX_BODY_BYTES) if is_text(kind) else b""
    text = data[:MAX_BODY_BYTES].decode(response.encoding or "utf-8", errors="replace")
    if len(data) > MAX_BODY_BYTES:
        text = f"[Only the start of a reply of over {MAX_BODY_BYTES:,} bytes]\n{text}"
    if not response.is_success:
        raise ToolError(f"{status}\n{text}".strip())
    return text or status


async def _read(response: httpx.Response, limit: int) -> bytes:
    """Read the body, but stop as soon as there are more than `limit` bytes."""
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > limit:
            break
    return bytes(data)


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port

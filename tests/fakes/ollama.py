"""Ollama's own pages, around the fake model server. Any model can be loaded, and "m" has `context`."""

from aiohttp import web

from tests.fakes.model import FakeModel

FULL_CONTEXT = 131_072  # of every model; a local one is loaded with less


class Ollama:
    """`parameters` are those of the Modelfile, and `copies` are local names for models of the cloud."""

    def __init__(self, context, port=0, size="1.7B", parameters=None, copies=(), sees=True):
        self.details = {"parameter_size": size}
        self.context = context
        self.parameters = parameters or {}
        self.copies = copies
        self.capabilities = ["completion", "tools", "vision"] if sees else ["completion", "tools"]
        self.loaded = ["other:latest"]
        self.pulled = {}  # the size of each model on the disk
        self.asked = 0
        self.up = True
        routes = [
            web.get("/api/ps", self.ps),
            web.get("/api/tags", self.tags),
            web.post("/api/generate", self.load),
            web.post("/api/show", self.show),
        ]
        self.server = FakeModel(routes=routes, port=port)

    async def ps(self, http):
        self.asked += 1
        if not self.up:
            raise web.HTTPBadGateway
        sizes = {name: self.context if name == "m:latest" else 99 for name in self.loaded}
        models = [{"name": n, "context_length": s, "details": self.details} for n, s in sizes.items()]
        return web.json_response({"models": models})

    async def tags(self, http):
        models = [{"name": name, "details": {"parameter_size": size}} for name, size in self.pulled.items()]
        return web.json_response({"models": models})

    async def load(self, http):
        name = (await http.json())["model"]
        in_cloud = name in self.copies or name.partition(":")[2].endswith("cloud")
        if not in_cloud:
            self.loaded.append(name if ":" in name else f"{name}:latest")
        return web.json_response({"done": True, "done_reason": "load"})

    async def show(self, http):
        info = {"general.architecture": "llama", "llama.context_length": FULL_CONTEXT}
        shown = {"details": self.details, "model_info": info, "capabilities": self.capabilities}
        if self.parameters:
            shown["parameters"] = "\n".join(f"{name:30} {value}" for name, value in self.parameters.items())
        if (await http.json())["model"] in self.copies:
            shown["remote_host"] = "https://ollama.com:443"
        return web.json_response(shown)

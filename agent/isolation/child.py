"""The program that `isolated` starts. Its arguments are the job's module and the import path."""

import json
import os
import pickle
import sys
from importlib.util import find_spec, module_from_spec


def skip_package_start() -> None:
    """`agent/__init__.py` imports the loop and pydantic, which takes longer than most jobs do."""
    spec = find_spec("agent")
    assert spec
    sys.modules["agent"] = module_from_spec(spec)


def failure(error: Exception, megabytes: int) -> str:
    if isinstance(error, MemoryError):
        return f"It needs over {megabytes} MB of memory."
    from agent.errors import ToolError

    return (
        str(error) if isinstance(error, ToolError) else f"It could not be processed ({type(error).__name__})."
    )


def serve() -> None:
    function, args, megabytes = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)  # what a library prints must not mix with the reply
        if sys.platform == "linux":
            import resource

            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        try:
            reply = json.dumps({"value": function(*args)})
        except Exception as error:
            reply = json.dumps({"error": failure(error, megabytes)})
        parent.write(reply)
    os._exit(0)  # the caller need not wait for the interpreter to tidy up


if __name__ == "__main__":
    module, *sys.path = sys.argv[1:]
    if module.startswith(("agent.documents", "agent.writers")):
        skip_package_start()
    serve()

"""The program that `isolated` starts. Its arguments are the import path."""

import json
import os
import pickle
import sys


def failure(error: Exception, megabytes: int) -> str:
    if isinstance(error, MemoryError):
        return f"It needs over {megabytes} MB of memory."
    from agent.errors import ToolError  # here, since the import path is not set before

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
    sys.path = sys.argv[1:]
    serve()

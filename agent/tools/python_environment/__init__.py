"""What run_python's code finds around it in the sandbox.

The warm server imports this package once, so a call finds the libraries loaded. `start` and `finish` run
confined, around each call's code. That code can change all of it, so nothing here is a safeguard.
"""

from agent.writers.charts.loading import load_matplotlib

load_matplotlib()  # before anything else can import it

from agent.tools.python_environment.call import finish, start  # noqa: E402
from agent.tools.python_environment.libraries import prepare  # noqa: E402

__all__ = ["finish", "start"]

prepare()

"""Imports matplotlib without the machine's fonts and settings, so that a chart is the same everywhere."""

import os
from importlib import import_module
from tempfile import TemporaryDirectory


def load_matplotlib() -> None:
    """Changes the environment, which matplotlib reads on import. So it is only for a child process."""
    with TemporaryDirectory() as folder:  # for a list of fonts, which is too short to be worth keeping
        os.environ.update(
            MPLCONFIGDIR=folder,
            MATPLOTLIBRC=os.devnull,
            MPLBACKEND="agg",
            MPL_IGNORE_SYSTEM_FONTS="1",
            OPENBLAS_NUM_THREADS="1",
        )
        import_module("agent.writers.charts.lettering")
    del os.environ["MPL_IGNORE_SYSTEM_FONTS"]  # or it would ignore the Chinese font too

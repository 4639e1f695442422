"""Installs mcpreel's hooks, and puts its stand-ins back at the front of PATH, where `uv run` or pyenv has put more.

Python imports this at its start, from a temporary folder that `mcpreel run` adds to PYTHONPATH.
"""

import os
import sys


def _run_the_hidden_one(here: str) -> None:
    """Imports the sitecustomize that Python would have found without this one."""
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


def _lead_the_path(stand_ins: str) -> None:
    others = [folder for folder in os.environ.get("PATH", os.defpath).split(os.pathsep) if folder != stand_ins]
    os.environ["PATH"] = os.pathsep.join([stand_ins, *others])
    # A real interpreter has started, so no stand-in is going round in circles.
    os.environ.pop("MCPREEL_TRIED", None)


_here = os.path.dirname(__file__)
if os.environ.get("MCPREEL_RUN") == os.path.dirname(_here):
    __import__("_mcpreel_hooks").install()
try:
    _run_the_hidden_one(_here)
finally:
    _lead_the_path(os.path.join(os.path.dirname(_here), "bin"))

"""Asks the run one question on each connection."""

from __future__ import annotations

import _socket  # Tests often replace `socket`, to forbid the network.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOKS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ROOT = os.path.dirname(HOOKS)

# Kept here, since a test may clear the environment.
track = os.environ.get("MCPREEL_TRACK", "")
is_in_test = False


class Error(RuntimeError):
    """The run refuses what was asked, or cannot be reached."""


class Ended(Error):
    """This process has outlived its run."""


def ask(op: str, **fields: object) -> dict[str, Any]:
    __tracebackhide__ = True
    import json

    origin = {"track": track, "named": os.environ.get("MCPREEL_TEST", "")}
    text = json.dumps({"hook": {"op": op, "origin": origin, **fields}}, default=os.fspath, ensure_ascii=False)
    try:
        answer: dict[str, Any] = json.loads(_exchange(text.encode(errors="replace") + b"\n"))
    except (OSError, ValueError) as error:
        raise Ended(f"mcpreel: the run that started this process has ended, or cannot be reached: {error}") from None
    if "error" in answer:
        raise Error(f"mcpreel: {answer['error']}")
    return answer


def tell(op: str, **fields: object) -> None:
    """For what does not matter once the run has ended."""
    try:  # noqa: SIM105
        ask(op, **fields)
    except Ended:
        pass


def fail(why: str) -> None:
    """Fails the run."""
    sys.stderr.write(f"mcpreel: a hook failed: {why}\n")
    tell("failed", why=why)


def is_called_from(*packages: str) -> bool:
    frame: Any = sys._getframe(1)
    while frame and not str(frame.f_globals.get("__name__")).startswith(packages):
        frame = frame.f_back
    return frame is not None


def _exchange(line: bytes, _open: Any = open) -> bytes:
    if sys.platform == "win32":
        with _open(rf"\\.\pipe\{os.path.basename(ROOT)}", "r+b", buffering=0) as pipe:
            pipe.write(line)
            return bytes(pipe.readline())
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(None)
        connection.connect(f"{ROOT}/socket")
        connection.sendall(line)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()

"""Talks to `mcpreel fixture`, which does all the work."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import json
import os
import subprocess
import threading
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """A server cannot be set up: an option or a stub is wrong, or there is no cassette to replay."""


class Failure(AssertionError):
    """The verdict fails: a call was not on the cassette, or a fault never fired."""


class Process:
    """The servers of one order, from its start to its verdict."""

    def __init__(self, order: Mapping[str, object]) -> None:
        line = json.dumps(order, default=_to_json)
        self._lock = threading.Lock()
        self._final: dict[str, Any] | None = None
        self._child = subprocess.Popen(
            [find_binary(), "fixture"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.addresses = self._ask(line)

    def report(self) -> dict[str, Any]:
        with self._lock:
            return self._final or self._ask("report")

    def stub(self, server: str, stub: Mapping[str, object]) -> None:
        __tracebackhide__ = True
        with self._lock:
            answer = self._ask(json.dumps({"server": server, "stub": stub}, default=_to_json))
        if "refusal" in answer:
            raise Error(answer["refusal"])

    def finish(self, passed: bool) -> dict[str, Any]:
        """Ends every session. A recording is kept only if `passed`, and the verdict too."""
        with self._lock:
            if self._final is None:
                self._final = self._ask("passed" if passed else "failed")
                self._close()
            return self._final

    def _ask(self, line: str) -> dict[str, Any]:
        __tracebackhide__ = True
        assert self._child.stdin and self._child.stdout
        # If it has gone, what it said last tells why.
        with contextlib.suppress(OSError, ValueError):
            self._child.stdin.write(line + "\n")
            self._child.stdin.flush()
        text = "" if self._child.stdout.closed else self._child.stdout.readline()
        answer: dict[str, Any] = json.loads(text) if text else {"error": None}
        if "error" in answer:
            self._close()
            raise Error(answer["error"] or f"mcpreel ended with status {self._child.returncode}; see its stderr")
        return answer

    def _close(self) -> None:
        with contextlib.suppress(OSError), self._child:
            pass


@functools.cache
def find_binary() -> str:
    """The program that was installed with this package, wherever the installer keeps scripts."""
    for file in importlib.metadata.files("mcpreel") or []:
        if file.name in ("mcpreel", "mcpreel.exe"):
            # `pip install --target` moves scripts without mending its list of files.
            moved = os.path.join(os.path.dirname(__file__), "..", "bin", file.name)
            for path in (str(file.locate()), moved):
                if os.path.isfile(path):
                    return os.path.realpath(path)
    raise Error("the mcpreel program is missing from this package; install the package again")


def _to_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "command"):
        return {key: getattr(value, key, None) for key in ("command", "args", "env", "cwd")}
    raise TypeError(f"mcpreel cannot take a {type(value).__name__} as a server or an option")

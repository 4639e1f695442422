"""Under `mcpreel = true`, pytest starts the run that `mcpreel run` would have put around it."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
from typing import Any

import pytest

from mcpreel._process import find_binary


class Attached:
    def __init__(self, config: pytest.Config) -> None:
        mode = config.known_args_namespace.mcp_record
        command = [find_binary(), "fixture", "--attach", *(["--record", mode] if mode else [])]
        self._run = subprocess.Popen(
            command, cwd=config.rootpath, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self._summary = ""
        config.add_cleanup(self._close)
        os.environ.update(self._answer()["env"])
        sys.path.insert(0, os.path.join(os.environ["MCPREEL_RUN"], "hooks"))
        hooks = importlib.import_module("_mcpreel_hooks")
        del sys.path[0]
        hooks.install()
        config.pluginmanager.register(importlib.import_module("_mcpreel_hooks.plugin").Plugin(), "mcpreel-hooks")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        assert self._run.stdin
        print(int(exitstatus), file=self._run.stdin, flush=True)
        answer = self._answer()
        self._summary = "" if answer["ok"] and answer["is_idle"] else answer["summary"]
        if exitstatus == 0 and not answer["ok"]:
            session.exitstatus = 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.line(self._summary)

    def _answer(self) -> dict[str, Any]:
        assert self._run.stdout
        answer: dict[str, Any] = json.loads(self._run.stdout.readline() or '{"error": "it ended; see its stderr"}')
        if "error" in answer:
            raise pytest.UsageError(f"mcpreel: {answer['error']}")
        return answer

    def _close(self) -> None:
        with self._run:
            os.environ.pop("MCPREEL_RUN", None)

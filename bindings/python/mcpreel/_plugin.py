"""The pytest plugin. Every run of any version of pytest loads it, so it must not need a new one."""

from __future__ import annotations

import inspect
import os

import pytest

if hasattr(pytest, "StashKey") and "wrapper" in inspect.signature(pytest.hookimpl).parameters:
    pytest_plugins = ["mcpreel._fixture"]
else:

    @pytest.fixture
    def mcpreel() -> None:
        """Needs a newer pytest."""
        pytest.fail("the mcpreel fixture needs pytest 7 and pluggy 1.2: pip install -U pytest pluggy", pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("mcpreel", "record and replay the MCP servers of every test, as `mcpreel run` does", type="bool")
    parser.getgroup("mcpreel").addoption(
        "--mcp-record",
        choices=["none", "once", "new", "all"],
        metavar="MODE",
        help="when to record MCP servers: none, once, new or all. Default: MCPREEL_RECORD, or once, or none in CI.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.getini("mcpreel") and "MCPREEL_RUN" not in os.environ:
        from mcpreel._attach import Attached

        early_config.pluginmanager.register(Attached(early_config), "mcpreel-attached")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "mcpreel(**options): cassette, faults, stubs and matching for this test's servers")
    if mode := config.getoption("mcp_record"):
        # Through the environment it also reaches the context managers.
        patch = pytest.MonkeyPatch()
        patch.setenv("MCPREEL_RECORD", mode)
        config.add_cleanup(patch.undo)

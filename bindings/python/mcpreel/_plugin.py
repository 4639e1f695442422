"""The pytest plugin. Every run of any version of pytest loads it, so it must not need a new one."""

from __future__ import annotations

import inspect

import pytest

if hasattr(pytest, "StashKey") and "wrapper" in inspect.signature(pytest.hookimpl).parameters:
    pytest_plugins = ["mcpreel._fixture"]
else:

    @pytest.fixture
    def mcpreel() -> None:
        """Needs a newer pytest."""
        pytest.fail("the mcpreel fixture needs pytest 7 and pluggy 1.2: pip install -U pytest pluggy", pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("mcpreel").addoption(
        "--mcp-record",
        choices=["none", "once", "new", "all"],
        metavar="MODE",
        help="when to record MCP servers: none, once, new or all. Default: MCPREEL_RECORD, or once, or none in CI.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "mcpreel(**options): cassette, faults and matching for the mcpreel fixture")
    if mode := config.getoption("mcp_record"):
        # Through the environment it also reaches the context managers.
        patch = pytest.MonkeyPatch()
        patch.setenv("MCPREEL_RECORD", mode)
        config.add_cleanup(patch.undo)

"""The tests' own code starts the server, under `mcpreel = true`. TITLE makes `test_swallows` miss."""

import contextlib
import os

import pytest
from mcp import Client, MCPError, StdioServerParameters

pytestmark = pytest.mark.anyio
TIME = StdioServerParameters(command="mcp-server-time")


async def now(zone="UTC"):
    async with Client(TIME) as client:
        with contextlib.suppress(MCPError):
            return await client.call_tool("get_current_time", {"timezone": zone})


async def test_swallows():
    await now(os.environ.get("TITLE", "UTC"))


@pytest.mark.mcpreel(fault="error,tool=get_current_time,first=1")
async def test_faults(mcpreel):
    assert not await now()
    assert await now()
    mcpreel.stub(tool="get_current_time", json={"timezone": "Mars"}, times=1)
    assert "Mars" in (await now()).content[0].text
    mcpreel.add_fault("tool-error")
    assert (await now()).is_error
    assert [call.server for call in mcpreel.calls() if call.tool] == ["mcp-server-time"] * 4

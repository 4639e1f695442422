"""Without pytest, and on version 1 of the SDK: `script.py TIMEZONE [fail]`."""

import asyncio
import contextlib
import sys

import mcpreel
from mcp import ClientSession, McpError, stdio_client


async def ask(reel: mcpreel.Reel) -> None:
    async with stdio_client(reel.stdio) as streams, ClientSession(*streams) as session:
        await session.initialize()
        with contextlib.suppress(McpError):
            await session.call_tool("get_current_time", {"timezone": sys.argv[1]})


with mcpreel.server(["mcp-server-time"], cassette="cassettes/time.jsonl") as reel:
    asyncio.run(ask(reel))
    assert "fail" not in sys.argv
print(reel.calls()[0].tool)

"""Asks the reference time server whether an office is open."""

import asyncio
import json

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

SERVER = StdioServerParameters(command="mcp-server-time", args=["--local-timezone", "UTC"])


async def _day_in(zone: str) -> str | None:
    async with Client(SERVER) as client:
        result = await client.call_tool("get_current_time", {"timezone": zone})
    block = result.content[0]
    return None if result.is_error or not isinstance(block, TextContent) else str(json.loads(block.text)["day_of_week"])


def office(zone: str) -> str:
    day = asyncio.run(_day_in(zone))
    return "unknown" if day is None else "closed" if day == "Sunday" else "open"

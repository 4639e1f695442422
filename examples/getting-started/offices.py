import asyncio
import json
from typing import Any

from mcp import ClientSession, StdioServerParameters, stdio_client

SERVER = StdioServerParameters(command="mcp-server-time")


async def call(tool: str, arguments: dict[str, str]) -> Any:
    async with stdio_client(SERVER) as streams, ClientSession(*streams) as session:
        await session.initialize()
        result = await session.call_tool(tool, arguments)
    return json.loads(result.model_dump()["content"][0]["text"])


def ask(tool: str, **arguments: str) -> Any:
    return asyncio.run(call(tool, arguments))


def meeting_time(utc: str, zone: str) -> str:
    answer = ask("convert_time", source_timezone="UTC", time=utc, target_timezone=zone)
    return str(answer["target"]["datetime"][11:16])


def status(zone: str) -> str:
    day = ask("get_current_time", timezone=zone)["day_of_week"]
    return "closed" if day in ("Saturday", "Sunday") else "open"

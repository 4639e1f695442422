"""Plans meetings between offices, with three MCP servers.

This is ordinary code of its kind: the servers' commands are hard-coded, every call starts a new process, and one
fallback swallows every error.
"""

import asyncio
import json
import os
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

FILES = ["mcp-server-filesystem", "handbook"]
TIME = ["python3", "-m", "mcp_server_time", "--local-timezone", "UTC"]
MEMORY = ["mcp-server-memory"]


async def call(server: list[str], tool: str, **arguments: object) -> str:
    """Starts a server, calls one tool and returns its text."""
    env = {name: value for name, value in os.environ.items() if name == "MEMORY_FILE_PATH"}
    process = StdioServerParameters(command=server[0], args=server[1:], env=env, cwd=Path(__file__).parent)
    async with stdio_client(process) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        result = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
    text: str = result["content"][0]["text"]
    if result["isError"]:
        raise RuntimeError(text)
    return text


async def offices() -> dict[str, str]:
    """Each office's time zone, from the handbook."""
    zones: dict[str, str] = json.loads(await call(FILES, "read_text_file", path="offices.json"))
    return zones


async def clock_in(zone: str, utc: str) -> str:
    answer = json.loads(await call(TIME, "convert_time", source_timezone="UTC", time=utc, target_timezone=zone))
    return str(answer["target"]["datetime"][11:16])


async def notes_on(meeting: str) -> list[str]:
    """What is remembered of a meeting. Nothing, if anything goes wrong."""
    try:
        graph = json.loads(await call(MEMORY, "open_nodes", names=[meeting]))
    except Exception:
        return []
    return [note for entity in graph["entities"] for note in entity["observations"]]


async def book(meeting: str, office: str, utc: str) -> str:
    """Looks up the office's zone, converts the time, and remembers the result."""
    note = f"{await clock_in((await offices())[office], utc)} in {office}"
    await call(MEMORY, "create_entities", entities=[{"name": meeting, "entityType": "meeting", "observations": [note]}])
    return note


async def overview(meeting: str, utc: str) -> str:
    """Asks all three servers at once."""
    zones, clock, notes = await asyncio.gather(offices(), clock_in("Africa/Nairobi", utc), notes_on(meeting))
    return f"{meeting}: {clock} at head office, {len(zones)} offices invited, {len(notes)} notes"

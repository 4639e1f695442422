"""Each test starts a server of its own, and makes one call."""

import asyncio
import json
import os

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

COMMAND, *ARGS = json.loads(os.environ["SERVER"])


async def echo(n):
    server = StdioServerParameters(command=COMMAND, args=ARGS)
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        return (await session.call_tool("echo", {"n": n})).content[0].text


@pytest.mark.parametrize("n", range(int(os.environ["TESTS"])))
def test_echo(n):
    assert json.loads(asyncio.run(echo(n))) == {"n": n}

"""What is built on the SDK. Each is imported in its test, since that takes seconds."""

import sys

import pytest
from client import NOTES

pytestmark = pytest.mark.anyio
SERVER = {"command": sys.executable, "args": [NOTES]}


async def test_fastmcp():
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    async with Client(StdioTransport(**SERVER, keep_alive=False)) as client:
        added = await client.call_tool("add", {"text": "fastmcp"})
        assert (await client.call_tool("get", {"id": added.content[0].text})).content[0].text == "fastmcp"


async def test_langchain():
    from langchain_mcp_adapters.client import MultiServerMCPClient

    # Each call starts the server anew.
    tools = await MultiServerMCPClient({"notes": {**SERVER, "transport": "stdio"}}).get_tools()
    (count,) = [tool for tool in tools if tool.name == "count"]
    assert (await count.ainvoke({}))[0]["text"] == "0"


async def test_openai_agents():
    from agents.mcp import MCPServerStdio

    async with MCPServerStdio(SERVER, client_session_timeout_seconds=60) as server:
        added = await server.call_tool("add", {"text": "agents"})
        assert (await server.call_tool("get", {"id": added.content[0].text})).content[0].text == "agents"

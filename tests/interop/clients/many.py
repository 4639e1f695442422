"""`many.mjs`, for the Python SDK 2.x."""

import asyncio
import json
import logging
import sys

import anyio
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client

logging.disable()
job = json.load(sys.stdin)


def transport(server):
    if isinstance(server, list):
        return StdioServerParameters(command=server[0], args=server[1:])
    return sse_client(server) if server.endswith("/sse") else server


async def echo(client, text):
    try:
        return (await client.call_tool("echo", {"text": text})).content[0].text
    except MCPError as error:
        if error.code == -32602:
            return error.message
        raise


async def meet(name, server):
    answers = None
    try:
        async with Client(transport(server)) as client:
            with anyio.fail_after(job["timeout"]):
                answers = [
                    (await client.list_tools()).tools[0].name,
                    await echo(client, "one"),
                    await echo(client, "twö"),
                ]
    except Exception as error:
        print(f"{name}: {error!r}", file=sys.stderr)
    return name, answers


async def main():
    print(json.dumps(dict(await asyncio.gather(*(meet(*pair) for pair in job["servers"].items())))))


asyncio.run(main())

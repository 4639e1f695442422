"""Clients for either major version of the SDK. As a program, it prints the id of a new note."""

import contextlib
import sys
from pathlib import Path

import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

NOTES = str(Path(__file__).with_name("notes.py"))


def stdio(*args, env=None):
    return stdio_client(StdioServerParameters(command=sys.executable, args=list(args or [NOTES]), env=env))


@contextlib.asynccontextmanager
async def connect(transport):
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()

        async def call(tool, **arguments):
            return (await session.call_tool(tool, arguments)).content[0].text

        yield call


async def round_trip(transport, text):
    async with connect(transport) as call:
        return await call("get", id=await call("add", text=text))


if __name__ == "__main__":
    print(anyio.run(round_trip, stdio(), sys.argv[1]))

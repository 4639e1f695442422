"""A server on the Python SDK 1.x, the only one with a WebSocket server: `greeter.py [ws|http]`."""

import sys
import warnings

from loopback import serve
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.websocket import websocket_server
from pydantic import BaseModel

warnings.simplefilter("ignore", DeprecationWarning)
server = FastMCP("greeter", log_level="WARNING")


class Person(BaseModel):
    name: str


@server.tool()
async def greet(ctx: Context) -> str:
    await ctx.report_progress(1)
    person = await ctx.elicit("Who are you?", Person)
    return f"Hello, {person.data.name}"


async def websocket_app(scope, receive, send):
    if scope["type"] == "websocket":
        async with websocket_server(scope, receive, send) as streams:
            await server._mcp_server.run(*streams, server._mcp_server.create_initialization_options())


match sys.argv[1:]:
    case []:
        server.run()
    case ["ws"]:
        serve(websocket_app, "ws://127.0.0.1:{port}/mcp")
    case ["http"]:
        serve(server.streamable_http_app(), "http://127.0.0.1:{port}/mcp")
    case _:
        sys.exit(__doc__)

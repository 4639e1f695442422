"""A server on the Python SDK 2.x, for both eras: `notebook.py [http|json|sse]`.

It has what the reference servers lack: the stateless revision, with its input rounds, subscriptions and mirrored
headers, and a listing in pages. `json` is Streamable HTTP that answers without streams.
"""

import sys
import warnings
from typing import Annotated

import anyio
from loopback import serve
from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPDeprecationWarning
from pydantic import BaseModel, Field

warnings.simplefilter("ignore", MCPDeprecationWarning)
PAGE = 4


async def in_pages(ctx, call_next):
    result = await call_next(ctx)
    if ctx.method != "tools/list":
        return result
    start = int((ctx.params or {}).get("cursor") or 0)
    more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(result["tools"]) else {}
    return result | {"tools": result["tools"][start : start + PAGE]} | more


async def accept_log_level(ctx, call_next):
    return {} if ctx.method == "logging/setLevel" else await call_next(ctx)


server = MCPServer("notebook", log_level="WARNING", middleware=[in_pages, accept_log_level])
notes = []


@server.resource("notes://all")
def all_notes() -> str:
    return "\n".join(notes)


@server.prompt()
def summarise(style: str) -> str:
    return f"Summarise the notes in a {style} style."


@server.tool()
async def write(note: str, ctx: Context) -> int:
    """Adds a note, and returns how many there are."""
    if not note:
        raise ToolError("a note cannot be empty")
    notes.append(note)
    await ctx.notify_resource_updated("notes://all")
    return len(notes)


@server.tool()
async def count(to: int, ctx: Context) -> str:
    """Logs each number and reports it as progress."""
    for number in range(1, to + 1):
        await ctx.info(f"at {number}")
        await ctx.report_progress(number, to)
    return f"counted to {to}"


@server.tool()
async def wait(ctx: Context) -> str:
    """Reports progress once, and then waits to be cancelled."""
    await ctx.report_progress(1)
    await anyio.sleep_forever()


@server.tool()
def shelve(shelf: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Shelf"})]) -> str:
    """Over stateless HTTP, the SDK refuses a call that does not mirror the argument in a header."""
    return f"shelved on {shelf}"


class Person(BaseModel):
    name: str


def ask_name() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


def ask_motto(person: Annotated[Person, Resolve(ask_name)]) -> Sample:
    question = types.TextContent(text=f"A motto for {person.name}?")
    return Sample([types.SamplingMessage(role="user", content=question)], max_tokens=20)


def ask_roots(motto: Annotated[types.CreateMessageResult, Resolve(ask_motto)]) -> ListRoots:
    return ListRoots()


@server.tool()
def interview(
    person: Annotated[Person, Resolve(ask_name)],
    motto: Annotated[types.CreateMessageResult, Resolve(ask_motto)],
    roots: Annotated[types.ListRootsResult, Resolve(ask_roots)],
) -> str:
    """Asks three things in turn: by server requests after a handshake, by `input_required` rounds without one."""
    return f"{person.name} of {roots.roots[0].name}: {motto.content.text}"


match sys.argv[1:]:
    case []:
        server.run()
    case ["http" | "json" as kind]:
        serve(server.streamable_http_app(json_response=kind == "json"), "http://127.0.0.1:{port}/mcp")
    case ["sse"]:
        serve(server.sse_app(), "http://127.0.0.1:{port}/sse")
    case _:
        sys.exit(__doc__)

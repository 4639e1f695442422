"""A scripted client on the Python SDK 2.x: stdio, Streamable HTTP and HTTP+SSE, in both eras."""

import asyncio
import json
import warnings
from functools import partial

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from script import all_pages, callbacks, job, output, play_steps, wire, with_progress

warnings.simplefilter("ignore", MCPDeprecationWarning)
meta = {}


async def play_step(client, step, method, params):
    match method:
        case "tools/list" | "prompts/list" | "resources/list":
            list_page = getattr(client, "list_" + method.removesuffix("/list"))
            return await all_pages(method, lambda cursor: list_page(cursor=cursor))
        case "tools/call" if "watch" in step:
            async with client.listen(resource_subscriptions=[step["watch"]]) as updates:
                return {"result": wire(await client.call_tool(**params)), "updated": (await anext(updates)).uri}
        case "tools/call" if not step.get("task"):
            call_tool = partial(client.call_tool, **params, meta=meta or None)
            return await with_progress(step, lambda progress: call_tool(progress_callback=progress))
        case "prompts/get":
            return {"result": wire(await client.get_prompt(**params))}
        case "resources/read":
            return {"result": wire(await client.read_resource(**params))}
        case "ping":
            return {"result": wire(await client.send_ping())}
        case "logging/setLevel" if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            meta["io.modelcontextprotocol/logLevel"] = params["level"]
            return {"result": {}}
        case "logging/setLevel":
            return {"result": wire(await client.set_logging_level(**params))}
    raise NotImplementedError(step)


def server():
    if job["transport"] == "stdio":
        command, *args = job["command"]
        return StdioServerParameters(command=command, args=args, env=job.get("env"))
    return {"http": str, "sse": sse_client}[job["transport"]](job["url"])


async def connect_and_play():
    mode = {"handshake": "legacy", "negotiate": "auto", "stateless": "2026-07-28"}[job["mode"]]
    async with Client(server(), mode=mode, read_timeout_seconds=job.get("timeout"), **callbacks(types)) as client:
        output["protocol_version"] = client.protocol_version
        await play_steps(partial(play_step, client), MCPError)


asyncio.run(connect_and_play())
print(json.dumps(output))

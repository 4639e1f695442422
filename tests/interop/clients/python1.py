"""A scripted client on the Python SDK 1.x: stdio, Streamable HTTP, HTTP+SSE and WebSocket."""

import asyncio
import json
import warnings
from datetime import timedelta
from functools import partial

import anyio
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.websocket import websocket_client
from script import all_pages, callbacks, job, output, play_steps, wire, with_progress

warnings.simplefilter("ignore", DeprecationWarning)
updates = asyncio.Queue()


async def on_message(message):
    if isinstance(getattr(message, "root", None), types.ResourceUpdatedNotification):
        updates.put_nowait(str(message.root.params.uri))


async def call_as_task(tasks, params):
    task_id = (await tasks.call_tool_as_task(params["name"], params["arguments"])).task.taskId
    statuses = []
    async for task in tasks.poll_task(task_id):
        statuses.append(task.status)
    result = await tasks.get_task_result(task_id, types.CallToolResult)
    return {"result": wire(result), "statuses": list(dict.fromkeys(statuses))}


async def play_step(session, step, method, params):
    match method:
        case "tools/list" | "prompts/list" | "resources/list":
            list_page = getattr(session, "list_" + method.removesuffix("/list"))
            return await all_pages(method, list_page)
        case "tools/call" if step.get("task"):
            return await call_as_task(session.experimental, params)
        case "tools/call" if "watch" in step:
            await session.subscribe_resource(step["watch"])
            outcome = {"result": wire(await session.call_tool(**params)), "updated": await updates.get()}
            await session.unsubscribe_resource(step["watch"])
            return outcome
        case "tools/call":
            return await with_progress(step, lambda progress: session.call_tool(**params, progress_callback=progress))
        case "prompts/get":
            return {"result": wire(await session.get_prompt(**params))}
        case "resources/read":
            return {"result": wire(await session.read_resource(**params))}
        case "ping":
            return {"result": wire(await session.send_ping())}
        case "logging/setLevel":
            return {"result": wire(await session.set_logging_level(**params))}
    raise NotImplementedError(step)


def transport():
    if job["transport"] == "stdio":
        command, *args = job["command"]
        return stdio_client(StdioServerParameters(command=command, args=args, env=job.get("env")))
    return {"http": streamable_http_client, "sse": sse_client, "ws": websocket_client}[job["transport"]](job["url"])


async def connect_and_play():
    # The SDK has no setting for the version that it offers.
    types.LATEST_PROTOCOL_VERSION = job.get("protocol_version", types.LATEST_PROTOCOL_VERSION)
    timeout = timedelta(seconds=job["timeout"]) if "timeout" in job else None
    async with (
        transport() as (read, write, *_),
        ClientSession(read, write, timeout, message_handler=on_message, **callbacks(types)) as session,
    ):
        output["protocol_version"] = (await session.initialize()).protocolVersion
        await play_steps(partial(play_step, session), McpError)


try:
    asyncio.run(connect_and_play())
except* anyio.BrokenResourceError:
    # The SDK raises this if a message arrives while it closes, such as the answer to a call that it gave up.
    if len(output["steps"]) < len(job["steps"]):
        raise
print(json.dumps(output))

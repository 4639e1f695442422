"""A wrapper for a task queue's MCP server that keeps its caller working whatever the server does."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from types import TracebackType
from typing import Any, Self

from mcp import ClientSession, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import INVALID_PARAMS

SERVER = ("mcpreel", "demo", "--serve")
RETRIES = 3

log = logging.getLogger(__name__)


class Unavailable(Exception):
    """No attempt got an answer."""


class Refused(Exception):
    """The server understood and said no, so another attempt would not help."""


class TaskQueue:
    """One session, opened when it is first needed and again after a failure. For use by one task at a time."""

    def __init__(
        self,
        command: Sequence[str] = SERVER,
        *,
        timeout: float | None = 5.0,
        backoff: float = 0.1,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self.spooled: list[str] = []
        """The fallback: titles that could not be enqueued, for the caller to handle itself."""
        self.starts = 0
        """How many server processes have been started."""
        self._server = StdioServerParameters(command=command[0], args=list(command[1:]))
        self._timeout, self._backoff, self._sleep = timeout, backoff, sleep
        self._opened = contextlib.AsyncExitStack()
        self._session: ClientSession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._close()

    async def enqueue(self, title: str) -> str | None:
        """Returns the task's id, or spools the title and returns None."""
        try:
            # The key keeps a retry from adding the task twice, if only the answer was lost.
            return str((await self.call("enqueue", title=title, idempotency_key=title))["task_id"])
        except (Unavailable, Refused, KeyError):
            self.spooled.append(title)
            return None

    async def claim(self, task_id: str, worker: str) -> bool:
        """Whether the worker has the task. In doubt, it has not."""
        try:
            return (await self.call("claim", task_id=task_id, worker=worker)).get("worker") == worker
        except (Unavailable, Refused):
            return False

    async def state(self, task_id: str) -> str:
        try:
            return str((await self.call("status", task_id=task_id)).get("state", "unknown"))
        except (Unavailable, Refused):
            return "unknown"

    async def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        """Calls a tool. After a failure it waits, twice as long each time, and tries a new server process."""
        for attempt in range(1 + RETRIES):
            if attempt > 0:
                await self._sleep(self._backoff * 2 ** (attempt - 1))
            try:
                return await self._attempt(tool, arguments)
            except Refused:
                raise
            except Exception as error:
                if isinstance(error, MCPError) and error.code == INVALID_PARAMS:
                    raise Refused(error.message) from error
                log.warning("%s failed: %r", tool, error)
                await self._close()
        raise Unavailable(tool)

    async def _attempt(self, tool: str, arguments: dict[str, object]) -> dict[str, Any]:
        if self._session is None:
            self.starts += 1
            reader, writer = await self._opened.enter_async_context(stdio_client(self._server))
            self._session = await self._opened.enter_async_context(ClientSession(reader, writer))
            await asyncio.wait_for(self._session.initialize(), self._timeout)
            # Left to itself the SDK lists the tools after the first call. If that failed, we would repeat a call
            # that had worked.
            await asyncio.wait_for(self._session.list_tools(), self._timeout)
        reply = await asyncio.wait_for(self._session.call_tool(tool, arguments), self._timeout)
        result = reply.model_dump(by_alias=True)
        text = result["content"][0]["text"]
        if result["isError"]:
            raise Refused(text)
        return dict(json.loads(text))

    async def _close(self) -> None:
        self._session = None
        # A session whose server has died may fail once more as it closes.
        with contextlib.suppress(Exception):
            await self._opened.aclose()

"""Asks the run about each request that may be MCP. The client goes on seeing the URL that it asked for."""

from __future__ import annotations

import functools
import os
from typing import Any

from . import channel


def _reroute(module: Any, request: Any) -> Any:
    """The request to send in place of this one, if any."""
    url, method = bytes(request.url).decode(errors="replace"), request.method.decode()
    headers = {name.lower(): value for name, value in request.headers}
    # httpx keeps a body that it has whole under this name.
    body = getattr(request.stream, "_stream", getattr(request.stream, "_content", None))
    message = body.decode(errors="replace") if isinstance(body, bytes) and b'"jsonrpc"' in body else None
    if "/.well-known/oauth-" in url:
        channel.tell("signs_in")
    if not (message or b"mcp-session-id" in headers or b"text/event-stream" in headers.get(b"accept", b"")):
        return None
    is_sdk, own_env = channel.is_called_from("mcp.client."), {} if b"mcp-session-id" in headers else dict(os.environ)
    other = channel.ask("dial", url=url, method=method, message=message, is_sdk=is_sdk, own_env=own_env)
    if not other["url"]:
        return None
    kept = [(name, value) for name, value in request.headers if name.lower() not in (b"host", b"origin", b"connection")]
    own = [(b"Host", other["url"].split("/")[2].encode()), (b"Connection", b"close")]
    extensions = {"timeout": request.extensions.get("timeout", {})}
    return module.Request(method, other["url"], headers=own + kept, content=request.stream, extensions=extensions)


def patch_httpcore(module: Any) -> None:
    send, send_async = module.ConnectionPool.handle_request, module.AsyncConnectionPool.handle_async_request

    # The client's own pool may lead to a proxy, so a request to the run gets a plain one.
    @functools.wraps(send)
    def asking_first(self: Any, request: Any) -> Any:
        other = _reroute(module, request)
        return send(module.ConnectionPool(), other) if other else send(self, request)

    @functools.wraps(send_async)
    async def asking_first_async(self: Any, request: Any) -> Any:
        other = _reroute(module, request)
        return await (send_async(module.AsyncConnectionPool(), other) if other else send_async(self, request))

    module.ConnectionPool.handle_request = asking_first
    module.AsyncConnectionPool.handle_async_request = asking_first_async


def patch_websockets(module: Any) -> None:
    init = module.connect.__init__

    @functools.wraps(init)
    def asking_first(self: Any, uri: str, *positional: Any, **options: Any) -> None:
        is_mcp = "mcp" in (options.get("subprotocols") or ())
        other = is_mcp and channel.ask("dial", url=uri, method="WS", is_sdk=True, own_env=dict(os.environ))["url"]
        if other:
            options = {name: it for name, it in options.items() if name not in ("ssl", "origin", "server_hostname")}
        init(self, other or uri, *positional, **options)

    module.connect.__init__ = asking_first

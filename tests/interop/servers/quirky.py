"""A server with a switch for each odd habit that real ones have: `/QUIRK/mcp`, or `/QUIRK/sse` for legacy HTTP+SSE.

It has one tool, `echo`, and writes HTTP by hand. `GET /` lists the paths.
"""

import asyncio
import gzip
import itertools
import json
import time
import zlib
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

STREAMABLE = {
    "none": "behaves",
    "json": "answers without streams",
    "no-session": "gives no session id",
    "needs-user-agent": "sits behind a firewall that gives 403 without one",
    "cookie": "sits behind a load balancer that sets a cookie for its own path and domain",
    "accepted": "answers a call with 202, and then on the GET stream",
    "accepted-in-words": "does so with a body",
    "answer-on-get": "ends a call's stream empty, and answers on the GET stream",
    "null-id-error": "fails a call with status 200 and a null id",
    "error-with-400": "fails a call with status 400 and a null id",
    "wrong-id": "answers a call on its stream under another id",
    "string-id": "answers with the id as a string",
    "list": "puts its answer in a list",
    "same-event-id": "gives every event the same id",
    "empty-event-id": "gives every event an empty id",
    "odd-events": "has comments, unknown events and fields, and data on several lines",
    "cr": "ends the lines of events with CR",
    "bom": "starts a stream with a byte order mark",
    "json-bom": "starts a body with one",
    "odd-type": "spells the content type in capitals, with a charset",
    "stays-open": "never ends a stream",
    "until-close": "gives no length, and closes the connection",
    "dribble": "sends a byte at a time",
    "gzip": "compresses, unasked",
    "twice": "compresses twice",
    "bare-deflate": "compresses without the zlib wrapper",
    "odd-encoding": "names a content encoding that is none",
    "early-hints": "sends 103 first",
    "folded-header": "folds a header over two lines",
    "spaced-header": "puts a space before a header's colon",
    "slash": "redirects to its path with a slash",
    "relative-redirect": "does so with a relative Location",
    "late-session": "names the session only in answer to `initialized`",
    "rotating-session": "renames the session with every answer",
    "notification-200": "accepts notifications with 200 and a body",
    "notification-204": "accepts them with 204",
    "get-404": "has no route for GET",
    "get-html": "answers GET with a page",
    "get-silent": "never answers GET",
    "get-ends": "ends the GET stream at once",
    "get-503-once": "ends the first GET stream, refuses the second, and answers calls on the third",
    "delete-500": "fails at DELETE",
    "polling": "closes a call's stream after each priming event, three times",
    "resume-503-once": "closes a call's stream, and refuses the first try to resume it",
    "error-with-404": "fails a call with status 404 and its id",
    "many-headers": "sends 150 headers",
    "asks-at-initialize": "pings the client before it answers the handshake",
    "asks-first": "pings the client before it answers a call",
    "junk-event": "sends an event that is not JSON before its answer",
    "answers-twice": "repeats its answer",
    "bare-head": "speaks HTTP/1.0, with no reason after the status",
    "trailers": "has chunk extensions and trailers",
    "notification-stream": "answers notifications with a stream that never ends",
    "notification-400": "refuses notifications",
    "redirect-cookie": "sets a cookie with a redirect, and needs it behind that",
    "get-401": "demands credentials for GET alone",
}
LEGACY = {
    "legacy": "behaves",
    "legacy-any-method": "opens its stream for a POST too",
    "legacy-post-500": "fails at a POST to its stream's path",
    "legacy-relative": "names its endpoint relative to the stream",
    "legacy-blocking": "accepts a call only once it is done, and pings the client meanwhile",
    "legacy-cookie": "sets a cookie with its stream",
    "legacy-moved": "redirects its stream with 302, and names a whole URL as its endpoint",
    "legacy-talks-first": "sends a comment and another event before its endpoint",
    "legacy-answers-twice": "answers in the POST's response too",
}
sessions = defaultdict(lambda: {"general": asyncio.Queue(), "pong": asyncio.Event(), "tries": 0, "held": None})
names, numbers, tasks = {}, itertools.count(1), set()


def answer_to(message, quirk):
    params, identity = message.get("params", {}), message["id"]
    match message["method"]:
        case "initialize":
            info = {"name": "quirky", "version": "1"}
            body = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "tools/list":
            body = {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
        case "tools/call" if quirk in ("null-id-error", "error-with-400"):
            identity, body = None, {"error": {"code": -32602, "message": "quirky says no"}}
        case "tools/call" if quirk == "error-with-404":
            body = {"error": {"code": -32602, "message": "quirky has no such thing"}}
        case "tools/call":
            identity = {"wrong-id": 999, "string-id": str(identity)}.get(quirk, identity)
            body = {"result": {"content": [{"type": "text", "text": params["arguments"]["text"]}]}}
        case _:
            body = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": identity, **body}


def event(message, quirk=""):
    if quirk == "odd-events":
        lines = "".join(f"data:{line}\r\n" for line in json.dumps(message, indent=1).splitlines())
        return f": hello\n\nevent: ping\ndata: {time.time()}\n\ndata:\n\nextra: 1\n{lines}\r\n"
    field = {"same-event-id": "id: 1\n", "empty-event-id": "id:\n"}.get(quirk, "")
    text = f"event: message\n{field}data: {json.dumps(message, ensure_ascii=False)}\n\n"
    return text.replace("\n", "\r") + ": end\r" if quirk == "cr" else text


class Exchange:
    def __init__(self, writer, method, target, headers, body):
        self.writer, self.method, self.url, self.headers = writer, method, urlsplit(target), headers
        self.message = json.loads(body or "{}")
        self.quirk, self.extra = self.url.path.split("/")[1], {}

    async def write(self, data):
        for piece in [data[at : at + 1] for at in range(len(data))] if self.quirk == "dribble" else [data]:
            self.writer.write(piece)
            await self.writer.drain()

    async def head(self, status, headers):
        if self.quirk == "early-hints":
            await self.write(b"HTTP/1.1 103 Early Hints\r\nlink: </a>; rel=preload\r\n\r\n")
        if self.quirk == "folded-header":
            self.extra["x-note"] = "one\r\n two"
        if self.quirk == "spaced-header":
            self.extra["x-note "] = "one"
        if self.quirk == "many-headers":
            self.extra |= {f"x-{number}": number for number in range(150)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | self.extra).items())
        line = f"HTTP/1.0 {status}" if self.quirk == "bare-head" else f"HTTP/1.1 {status} Quirky"
        await self.write(f"{line}\r\n{lines}\r\n".encode())

    async def reply(self, status, body="", kind="text/plain"):
        body = body.encode()
        if body and self.quirk in ("gzip", "twice", "bare-deflate", "odd-encoding"):
            encodings = {"gzip": ("gzip", gzip.compress(body)), "bare-deflate": ("deflate", zlib.compress(body)[2:-4])}
            encodings["twice"] = ("deflate, gzip", gzip.compress(zlib.compress(body)))
            self.extra["content-encoding"], body = encodings.get(self.quirk, ("utf-8", body))
        if self.quirk in ("until-close", "bare-head"):
            await self.head(status, {"content-type": kind, "connection": "close"})
            await self.write(body)
            return self.writer.close()
        await self.head(status, {} if status == 204 else {"content-type": kind, "content-length": len(body)})
        return await self.write(body)

    async def stream(self, *events, queue=None):
        await self.head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for text in events:
            await self.chunk(text)
        while queue and (text := await queue.get()):
            await self.chunk(text)
        await self.chunk("")

    async def chunk(self, text):
        extension, trailer = (b";a=b", b"x-done: 1\r\n") if self.quirk == "trailers" else (b"", b"")
        await self.write(b"%x%s\r\n%s\r\n" % (len(text.encode()), extension, text.encode() or trailer))

    async def serve(self):
        quirk, path = self.quirk, self.url.path
        if not quirk:
            return await self.reply(
                200, json.dumps([f"{it}/mcp" for it in STREAMABLE] + [f"{it}/sse" for it in LEGACY])
            )
        if quirk == "needs-user-agent" and "user-agent" not in self.headers:
            return await self.reply(403, "Blocked")
        if quirk in ("slash", "relative-redirect") and not path.endswith("/"):
            self.extra["location"] = f"http://{self.headers['host']}{path}/" if quirk == "slash" else "mcp/"
            return await self.reply(307)
        if quirk == "redirect-cookie" and "node=sticky-7f3a9c1e" not in self.headers.get("cookie", ""):
            self.extra = {"location": path, "set-cookie": "node=sticky-7f3a9c1e; Path=/"}
            return await self.reply(307)
        if quirk in LEGACY:
            return await self.legacy()
        method = self.message.get("method")
        if method == "server/discover":
            return await self.reply(400, "No session")
        name = self.headers.get("mcp-session-id")
        is_opening = method == ("notifications/initialized" if quirk == "late-session" else "initialize")
        if is_opening and quirk != "no-session":
            name = self.extra["mcp-session-id"] = f"s{next(numbers)}"
            names[name] = name
            if quirk == "cookie":
                self.extra["set-cookie"] = f"node=sticky-7f3a9c1e; Path=/{quirk}; Domain=127.0.0.1; HttpOnly"
        elif method != "initialize" and quirk != "no-session":
            if name not in names:
                return await self.reply(400, "No such session")
            if quirk == "cookie" and "node=sticky-7f3a9c1e" not in self.headers.get("cookie", ""):
                return await self.reply(400, "Wrong node")
        session = sessions[names.get(name)]
        if quirk == "rotating-session" and method in ("tools/list", "tools/call"):
            self.extra["mcp-session-id"] = f"s{next(numbers)}"
            names[self.extra["mcp-session-id"]] = names.pop(name)
        if self.method == "DELETE":
            return await self.reply(500 if quirk == "delete-500" else 200)
        return await (self.get(session) if self.method == "GET" else self.post(session))

    async def get(self, session):
        if self.quirk in ("polling", "resume-503-once") and "last-event-id" in self.headers:
            session["tries"] += 1
            if self.quirk == "resume-503-once" and session["tries"] == 1:
                return await self.reply(503)
            if self.quirk == "polling" and session["tries"] < 3:
                return await self.stream(f"id: e{next(numbers)}\nretry: 20\ndata:\n\n")
            return await self.stream(f"id: e{next(numbers)}\n" + event(session["held"]))
        match self.quirk:
            case "get-401" | "get-404" | "bare-head":
                return await self.reply(401 if self.quirk == "get-401" else 404, "Cannot GET")
            case "get-html":
                return await self.reply(200, "<html></html>", "text/html")
            case "get-silent":
                return await asyncio.Event().wait()
            case "get-ends":
                return await self.stream()
            case "get-503-once" if session["tries"] < 2:
                session["tries"] += 1
                return await (self.stream("retry: 20\n\n") if session["tries"] == 1 else self.reply(503))
        return await self.stream(queue=session["general"])

    async def post(self, session):
        quirk, message = self.quirk, self.message
        if "id" not in message or "method" not in message:
            if "result" in message:
                session["pong"].set()
            if quirk == "notification-stream":
                return await self.stream(queue=asyncio.Queue())
            status = {"notification-200": 200, "notification-204": 204, "notification-400": 400}.get(quirk, 202)
            return await self.reply(status, "{}" if status == 200 else "", "application/json")
        answer = answer_to(message, quirk)
        match quirk if message["method"] == ("initialize" if quirk == "asks-at-initialize" else "tools/call") else None:
            case "accepted" | "accepted-in-words" | "answer-on-get" | "get-503-once":
                await (self.stream() if quirk == "answer-on-get" else self.reply(202, "Accepted" * ("words" in quirk)))
                return session["general"].put_nowait(event(answer))
            case "polling" | "resume-503-once":
                session.update(held=answer, tries=0)
                return await self.stream(f"id: e{next(numbers)}\nretry: 20\ndata:\n\n")
            case "error-with-400" | "error-with-404":
                return await self.reply(int(quirk[-3:]), json.dumps(answer), "application/json")
            case "asks-first" | "asks-at-initialize":
                rest, session["pong"] = asyncio.Queue(), asyncio.Event()
                ping = event({"jsonrpc": "2.0", "id": f"p{message['id']}", "method": "ping"})
                streaming = asyncio.create_task(self.stream(ping, queue=rest))
                await session["pong"].wait()
                rest.put_nowait(event(answer))
                rest.put_nowait(None)
                return await streaming
        if quirk in ("json", "null-id-error", "list", "json-bom", "odd-type", "bare-deflate", "odd-encoding"):
            body = "\ufeff" * (quirk == "json-bom") + json.dumps([answer] if quirk == "list" else answer, indent=1)
            return await self.reply(
                200, body, "Application/JSON; charset=UTF-8" if quirk == "odd-type" else "application/json"
            )
        if quirk in ("gzip", "until-close", "bare-head"):
            return await self.reply(200, event(answer), "text/event-stream")
        log = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "working"}}
        events = [event(it, quirk) for it in [log] * (message["method"] == "tools/call") + [answer]]
        events[0] = {"bom": "\ufeff", "junk-event": "data: working\n\n"}.get(quirk, "") + events[0]
        events += events[-1:] * (quirk == "answers-twice")
        return await self.stream(*events, queue=asyncio.Queue() if quirk == "stays-open" else None)

    async def legacy(self):
        quirk = self.quirk
        if self.url.path.endswith("/messages"):
            if quirk == "legacy-cookie" and "node=sticky-7f3a9c1e" not in self.headers.get("cookie", ""):
                return await self.reply(400, "Wrong node")
            session = sessions[parse_qs(self.url.query)["s"][0]]
            if quirk == "legacy-blocking" and self.message.get("method") == "tools/call":
                session["pong"] = asyncio.Event()
                session["general"].put_nowait(event({"jsonrpc": "2.0", "id": f"p{next(numbers)}", "method": "ping"}))
                await session["pong"].wait()
            if "result" in self.message:
                session["pong"].set()
            elif "id" in self.message:
                session["general"].put_nowait(event(answer := answer_to(self.message, quirk)))
                if quirk == "legacy-answers-twice":
                    return await self.reply(200, json.dumps(answer), "application/json")
            return await self.reply(202, "Accepted")
        if self.method != "GET" and quirk != "legacy-any-method":
            return await self.reply(500 if quirk == "legacy-post-500" else 405)
        if quirk == "legacy-moved" and not self.url.query:
            self.extra["location"] = "?moved"
            return await self.reply(302)
        name = f"s{next(numbers)}"
        if quirk == "legacy-cookie":
            self.extra["set-cookie"] = "node=sticky-7f3a9c1e; Path=/"
        root = {"legacy-relative": "..", "legacy-moved": f"http://{self.headers['host']}"}.get(quirk, "")
        first = ": hello\n\nevent: ping\ndata: 1\n\n" * (quirk == "legacy-talks-first")
        return await self.stream(
            f"{first}event: endpoint\ndata: {root}/{quirk}/messages?s={name}\n\n", queue=sessions[name]["general"]
        )


async def connection(reader, writer):
    # The loop itself would let go of one that waits for ever.
    tasks.add(asyncio.current_task())
    try:
        while not writer.is_closing():
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            await Exchange(writer, *first.split()[:2], headers, body).serve()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", flush=True)
    await server.serve_forever()


asyncio.run(main())

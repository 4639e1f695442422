"""A small server on stdio that keeps state and makes up ids. It notes each of its starts in `starts.log`."""

import json
import os
import sys
import time
import uuid
from pathlib import Path

notes = {}


def add(text):
    key = str(uuid.uuid4())
    notes[key] = text
    return key


TOOLS = {
    "add": add,
    "get": lambda id: notes[id],
    "count": lambda: str(len(notes)),
    "read": lambda path: f"{path}: {Path(path).read_text()}",
    "flavour": lambda: os.environ.get("FLAVOUR", "plain"),
    "setting": lambda name: os.environ[name],
    "sleep": lambda seconds: str(time.sleep(seconds)),
    "exit": lambda: sys.exit(3),
}


def answer(method, params):
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}}
    if method == "tools/call":
        text = TOOLS[params["name"]](**params.get("arguments") or {})
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "no such method"}}


with Path(__file__).with_name("starts.log").open("a") as log:
    log.write("started\n")
print("notes is ready", file=sys.stderr, flush=True)
for message in map(json.loads, sys.stdin):
    if "id" in message:
        reply = {"jsonrpc": "2.0", "id": message["id"], **answer(message["method"], message.get("params") or {})}
        print(json.dumps(reply), flush=True)

import contextlib
import importlib.util
import os
import subprocess
import sys

import pytest
from client import round_trip
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

pytestmark = pytest.mark.anyio
HOST = os.environ["NOTES_HOST"]


async def test_http():
    assert await round_trip(streamable_http_client(f"http://{HOST}/mcp"), "http") == "http"


async def test_sse():
    assert await round_trip(sse_client(f"http://{HOST}/sse"), "sse") == "sse"


# The second major version has no WebSocket client.
if importlib.util.find_spec("mcp.client.websocket"):

    async def test_websocket():
        from mcp.client.websocket import websocket_client

        assert await round_trip(websocket_client(f"ws://{HOST}/mcp"), "ws") == "ws"


async def test_a_port_of_its_own(tmp_path):
    (tmp_path / "own.py").write_text(os.environ["NOTES_SOURCE"])
    command = ["mcpreel", "proxy", "--listen", "127.0.0.1:0", "--", sys.executable, tmp_path / "own.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, contextlib.ExitStack() as stack:
        stack.callback(server.terminate)
        assert await round_trip(streamable_http_client(server.stdout.readline().strip()), "own") == "own"
    assert (tmp_path / "starts.log").exists()

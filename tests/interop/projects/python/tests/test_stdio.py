import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
import pytest
from client import NOTES, connect, round_trip, stdio
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
OPENING = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}
COUNT = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "count"}}
LINES = f"{json.dumps(OPENING)}\n{json.dumps(COUNT)}\n"


def last_text(output):
    return json.loads(output.splitlines()[-1])["result"]["content"][0]["text"]


@pytest.mark.parametrize("loop", ["asyncio", "uvloop", "trio"])
def test_the_sdk(loop):
    options = {"backend": "trio"} if loop == "trio" else {"backend_options": {"use_uvloop": loop == "uvloop"}}
    assert anyio.run(round_trip, stdio(), loop, **options) == loop


@pytest.mark.anyio
async def test_an_installed_server():
    async with connect(stdio_client(StdioServerParameters(command="mcp-server-time"))) as call:
        assert json.loads(await call("get_current_time", timezone="UTC"))["timezone"] == "UTC"


@pytest.mark.anyio
async def test_an_inline_script():
    assert await round_trip(stdio("-c", f"import runpy; runpy.run_path({NOTES!r})"), "inline") == "inline"


@pytest.mark.anyio
async def test_temporary_folders(tmp_path):
    with tempfile.TemporaryDirectory() as other:
        async with connect(stdio(NOTES, str(tmp_path))) as call:
            for file, text in [(Path(other, "a"), "one"), (tmp_path / "a", "two")]:
                file.write_text(text)
                assert await call("read", path=str(file)) == f"{file}: {text}"


@pytest.mark.anyio
async def test_two_starts():
    async with connect(stdio(env={"FLAVOUR": "salt"})) as first, connect(stdio(env={"FLAVOUR": "lime"})) as second:
        assert [await second("flavour"), await first("flavour")] == ["lime", "salt"]


def test_a_child_process():
    command = [sys.executable, Path(NOTES).with_name("client.py"), "below"]
    assert subprocess.check_output(command, text=True, env={**os.environ, "PYTHONPATH": "elsewhere"}) == "below\n"


def test_by_hand():
    with subprocess.Popen([sys.executable, NOTES], text=True, stderr=subprocess.PIPE, **PIPES) as server:
        assert server.stderr.readline() == "notes is ready\n"
        assert last_text(server.communicate(LINES)[0]) == "0"
    assert server.returncode == 0


def test_by_hand_at_once():
    assert last_text(subprocess.check_output([sys.executable, NOTES], input=LINES, text=True)) == "0"


@pytest.mark.anyio
async def test_by_hand_with_asyncio():
    server = await asyncio.create_subprocess_shell(f"{sys.executable} {NOTES}", **PIPES)
    assert last_text((await server.communicate(LINES.encode()))[0]) == "0"


def test_other_programs_are_themselves():
    script = "import os, sys; print(os.getpid(), sys.stdin.read()); sys.exit(7)"
    request = json.dumps({**OPENING, "params": {"processId": 1}})
    with subprocess.Popen([sys.executable, "-c", script], text=True, **PIPES) as other:
        assert other.communicate(request)[0] == f"{other.pid} {request}\n"
    assert other.returncode == 7
    with subprocess.Popen(["cat"], **PIPES) as other:
        assert other.communicate(bytes(range(256)) * 8192)[0] == bytes(range(256)) * 8192
    with subprocess.Popen(["true"], **PIPES) as other:
        assert other.stdout.read() == b""
    with pytest.raises(FileNotFoundError):
        subprocess.Popen(["no-such-program"], **PIPES)


@pytest.mark.anyio
async def test_a_server_that_dies():
    async with connect(stdio()) as call:
        with pytest.raises(Exception, match="Connection closed"):
            await call("exit")


@pytest.mark.anyio
@pytest.mark.mcpreel(fault="tool-error=busy,tool=count,first=1")
async def test_faults(mcpreel):
    async with connect(stdio()) as call:
        assert [await call("count"), await call("count")] == ["busy", "0"]
        mcpreel.add_fault("tool-error=gone,tool=flavour")
        assert await call("flavour") == "gone"
    assert [(call.server, call.tool) for call in mcpreel.calls() if call.tool][-1] == ("notes", "flavour")

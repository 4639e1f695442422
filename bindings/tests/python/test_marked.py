"""Needs no other plugin, so the oldest pytest runs it too. `test_strict` and `test_typo` fail."""

import json
import subprocess

import pytest

QUEUE = ["mcpreel", "demo", "--serve"]
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def list_tools(reel):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": META}}
    with subprocess.Popen(reel.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(json.dumps(request), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]["tools"]


@pytest.mark.xfail(raises=AssertionError)
def test_expected(mcpreel):
    assert not list_tools(mcpreel.server(QUEUE, pace=True))


@pytest.mark.xfail(strict=True)
def test_strict(mcpreel):
    assert list_tools(mcpreel.server(QUEUE))


@pytest.mark.mcpreel(fault="delay=1ms,method=tools/list,server=a")
def test_two(mcpreel):
    reels = [mcpreel.server(QUEUE, name=name) for name in "ba"]
    assert all(map(list_tools, reels))
    assert [len(reel.report()["faults"]) for reel in reels] == [0, 1]


@pytest.mark.mcpreel(fault="hang,server=c")
def test_typo(mcpreel):
    assert list_tools(mcpreel.server(QUEUE, name="a"))

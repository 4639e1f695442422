"""Each test starts the bare server, and makes one call."""

import json
import subprocess

import pytest


@pytest.mark.parametrize("n", range(1))
def test_echo(n):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"n": n}}}
    server = ["fill-server", "--serve", "stdio"]
    answer = subprocess.run(server, input=json.dumps(call) + "\n", capture_output=True, text=True, check=True)
    assert json.loads(json.loads(answer.stdout)["result"]["content"][0]["text"]) == {"n": n}

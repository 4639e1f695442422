"""`run`, `sweep` and `wrap` with servers at a URL, and the official clients."""

import json
import os
from pathlib import Path

import pytest
from harness import CLIENTS, DEMO, GREETER, MCPREEL, NOTEBOOK, call, events, listening, mcpreel, play, read_json, text

# Reads the rewritten configuration, as a program with a config file would, and has a client play a job there.
TESTS = """
import json, os, subprocess, sys
transport, steps, *client = sys.argv[1:]
url = json.load(open(os.environ["MCPREEL_CONFIG"]))["mcpServers"]["far"]["url"]
job = {"mode": "handshake", "transport": transport, "url": url, "steps": json.loads(steps), "timeout": 20}
done = subprocess.run(client, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
print(json.dumps([step.get("result") for step in json.loads(done.stdout)["steps"]]))
"""
LIST = [{"method": "tools/list"}]


def configure(**entry):
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"far": entry}}))
    Path("mcpreel.yaml").write_text("config: .mcp.json\ncassettes: tapes\n")


def suite(client, transport):
    return ["--", GREETER[0], "-c", TESTS, transport, json.dumps(LIST), *CLIENTS[client][0]]


@pytest.mark.parametrize(
    ("server", "transport", "client"), [(NOTEBOOK, "http", "ts1"), (NOTEBOOK, "sse", "py2"), (GREETER, "ws", "py1")]
)
def test_a_url_server_is_recorded_and_replayed_on_its_own_transport(server, transport, client):
    with listening([*server, transport]) as live:
        configure(type=transport, url=live.url, headers={"Authorization": "Bearer ${FAR_TOKEN}"})
        recorded = mcpreel("run", *suite(client, transport), env=os.environ | {"FAR_TOKEN": "made-up-token"})
    assert json.loads(recorded.stdout)[0]["tools"]
    assert "made-up-token" not in Path("tapes/far.jsonl").read_text()
    assert mcpreel("run", "--strict", *suite(client, transport)).stdout == recorded.stdout


def test_sweep_tries_an_http_status_at_a_url_server():
    with listening([*NOTEBOOK, "http"]) as live:
        configure(url=live.url)
        mcpreel("run", *suite("ts1", "http"))
    cells = json.loads(mcpreel("sweep", "--json", "--fault", "status=503", *suite("ts1", "http")).stdout)["cells"]
    # The list has two pages.
    assert [(cell["method"], cell["status"]) for cell in cells] == [("tools/list", "passed")] * 2
    assert "cursor" in cells[1]["call"]
    assert "[null]" in Path(cells[0]["output"]).read_text()


def test_a_wrapped_url_server_is_bridged_and_recorded():
    with listening([MCPREEL, "proxy", "--listen", "0", "--", *DEMO]) as live:
        configure(type="http", url=live.url, headers={"X-Team": "a"})
        mcpreel("wrap", ".mcp.json")
        entry = read_json(".mcp.json")["mcpServers"]["far"]
        output = play("ts1", [entry["command"], *entry["args"]], [call("enqueue", title="one")], env=entry["env"])
    assert "task-1" in text(output["steps"][0])
    assert events("tapes/far.jsonl")[0]["url"] == live.url

"""However a real client starts and stops its server, the audit file that it leaves verifies."""

import json
from pathlib import Path

import pytest
from harness import CLIENTS, DEMO, MCPREEL, call, listening, mcpreel, play

STEPS = [call("enqueue", title="Resize photos"), call("status", task_id="task-1")]


def verified_tools(logs):
    (verdict,) = json.loads(mcpreel("audit", "verify", logs, "--key", "key.pub", "--json").stdout)["cassettes"]
    assert verdict["unclosed"] == verdict["torn_lines"] == []
    calls = json.loads(mcpreel("export", logs, "--method", "tools/call").stdout)["calls"]
    return [(call["tool"], call["status"]) for call in calls]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_wrapped_server_leaves_a_sealed_trail(client):
    mcpreel("audit", "keygen", "key")
    config = Path(".mcp.json")
    config.write_text(json.dumps({"mcpServers": {"queue": {"command": str(MCPREEL), "args": DEMO[1:]}}}))
    mcpreel("wrap", config, "--cassettes", "logs", "--audit", "--key", "key")
    server = json.loads(config.read_text())["mcpServers"]["queue"]
    play(client, [server["command"], *server["args"]], STEPS)
    assert verified_tools("logs") == [("enqueue", "ok"), ("status", "ok")]


def test_the_sessions_of_a_listener_are_sealed_when_it_stops():
    mcpreel("audit", "keygen", "key")
    with listening([MCPREEL, "record", "a.jsonl", "--key", "key", "--sync", "--listen", "0", "--", *DEMO]) as recorder:
        for client, transport in [("ts1", "http"), ("py1", "sse"), ("py1", "ws")]:
            play(client, recorder.url_for(transport), STEPS)
        assert recorder.stop() == 0
    assert verified_tools("a.jsonl") == [("enqueue", "ok"), ("status", "ok")] * 3

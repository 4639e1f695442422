"""However a real client starts and stops its server, the audit file that it leaves verifies."""

import json
import os
import pty
import select
import shutil
import socket
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import BIN, CLIENTS, DEMO, MCPREEL, PATIENCE, ROOT, call, listening, mcpreel, play, run, started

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


def test_wrap_passes_on_rotation_retention_and_labels():
    config = Path(".mcp.json")
    config.write_text(json.dumps({"mcpServers": {"queue": {"command": str(MCPREEL), "args": DEMO[1:]}}}))
    assert "needs --rotate" in mcpreel("wrap", config, "--cassettes", "logs", "--retain", "90d", status=2).stderr
    mcpreel("wrap", config, "--cassettes", "logs", "--rotate", "1d,1kB", "--retain", "90d", "--label", "team=a b")
    server = json.loads(config.read_text())["mcpServers"]["queue"]
    assert server["args"][2:8] == ["--rotate", "1d,1kB", "--retain", "90d", "--label", "team=a b"]
    play("ts1", [server["command"], *server["args"]], STEPS)
    assert "segments 1 to" in mcpreel("audit", "verify", "logs").stdout
    calls = json.loads(mcpreel("export", "logs", "--method", "tools/call", "--caller", "team=a b").stdout)["calls"]
    assert [call["tool"] for call in calls] == ["enqueue", "status"]


def test_real_clients_are_named_by_their_tokens():
    clients = ["ts1", "py2-stateless", "py2-handshake"]
    tokens = {client: mcpreel("audit", "token", "tokens", client).stdout.strip() for client in clients}
    flags = ["--rotate", "2kB", "--listen", "0", "--tokens", "tokens"]
    with listening([MCPREEL, "record", "logs/a.jsonl", *flags, "--", *DEMO]) as recorder:
        for client in clients:
            play(client, f"{recorder.url}?token={tokens[client]}", STEPS)
        assert recorder.stop() == 0
    mcpreel("audit", "verify", "logs")
    calls = json.loads(mcpreel("export", "logs", "--method", "tools/call").stdout)["calls"]
    assert [call["caller"]["name"] for call in calls] == [client for client in clients for _ in STEPS]
    assert "mcpreel_" not in mcpreel("export", "logs", "--format", "html").stdout


def free_port():
    """For a program that cannot pick a port and say which."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_the_example_behind_nginx():
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    said = run([ROOT / "examples/shared-trail/run", "trail", free_port()], env=env).stdout
    assert "bob in alice's session: 404" in said and "a wrong token: 401" in said
    assert "sealed up to line" in said and ".jsonl.gz" in said and "by alice from 127.0.0.1 (site=example)" in said
    (server,) = json.loads(mcpreel("stats", "trail/logs", "--json").stdout)["servers"]
    assert [(caller["name"], caller["calls"]) for caller in server["callers"]] == [("alice", 6), ("bob", 6)]


def test_calls_are_shipped_to_a_real_collector_that_starts_late():
    """otel-tui is a build of the OpenTelemetry Collector that draws the spans on a terminal."""
    assert shutil.which("otel-tui"), "put otel-tui on PATH; conda-forge has it"
    port = free_port()
    collector = ["otel-tui", "--host", "127.0.0.1", "--http", port, "--grpc", 0, "--disable-internal-metrics"]
    shipper = [MCPREEL, "export", "logs", "--follow", "--cursor", "cursor.json", "--endpoint", f"http://127.0.0.1:{port}"]
    otlp = {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip", "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20made-up"}
    recorder = [MCPREEL, "record", "logs/queue.jsonl", "--rotate", "1kB", "--", *DEMO]
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 200))

    def see(text):
        drawn, deadline = b"", time.monotonic() + PATIENCE
        while text not in drawn:
            left = deadline - time.monotonic()
            assert left > 0 and select.select([screen], [], [], left)[0], f"the collector never drew {text}"
            drawn += os.read(screen, 65536)

    play("ts1", recorder, [call("enqueue", title="Resize photos")])
    with started(shipper, stderr=subprocess.PIPE, env=os.environ | otlp) as shipping:
        assert "trying again" in shipping.stderr.readline()
        env = os.environ | {"AUTH_TOKEN": "made-up", "TERM": "xterm"}
        # It draws on /dev/tty, which is the first terminal that a new session opens.
        with started(["sh", "-c", 'exec "$@" <>"$0" >&0', os.ttyname(terminal), *collector], env=env):
            see(b"enqueue")
            play("ts1", recorder, [call("status", task_id="task-1")])
            see(b"status")

"""The Inspector's CLI and the AI SDK's client, which have habits of their own."""

import json
import re
from pathlib import Path

import pytest
from harness import DEMO, HERE, MCPREEL, NODE, NODE_BIN, NOTEBOOK, ROOT, listening, plain, run
from sessions import CASSETTE


@pytest.fixture(autouse=True)
def _keep_to_themselves(tmp_path, monkeypatch):
    """The Inspector keeps its state below HOME, and would use the system's keyring. Nothing may call home."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MCP_INSPECTOR_SECRET_STORE", "memory")
    for name in ("DO_NOT_TRACK", "NO_UPDATE_NOTIFIER"):
        monkeypatch.setenv(name, "1")


def inspector(server, tool, arguments, era="legacy", status=0):
    if isinstance(server, str):
        entry = {"type": "sse" if server.endswith("/sse") else "http", "url": server}
    else:
        entry = {"command": str(server[0]), "args": [str(word) for word in server[1:]]}
    Path("inspector.json").write_text(json.dumps({"mcpServers": {"it": entry}}))
    command = [NODE, NODE_BIN / "mcp-inspector", "--cli", "--config", "inspector.json", "--server", "it"]
    call = ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
    done = run([*command, "--protocol-era", era, "--stored-auth-only", *call], status=status)
    return plain(json.loads(done.stdout)) if status == 0 else done.stderr


def modern_inspector(server, tool, arguments):
    return inspector(server, tool, arguments, "modern")


def ai_sdk(server, tool, arguments):
    words = [server] if isinstance(server, str) else server
    output = json.loads(run([NODE, HERE / "clients/ai_sdk.mjs", tool, json.dumps(arguments), *words]).stdout)
    assert tool in output["tools"]
    return plain(output["result"])


def through(client, front, *arguments):
    if front == "stdio":
        return client([MCPREEL, *arguments], "shelve", {"shelf": "é"})
    with listening([MCPREEL, *arguments, "--listen", "0"]) as listener:
        result = client(listener.url_for(front), "shelve", {"shelf": "é"})
        assert listener.stop() == 0
    return result


@pytest.mark.parametrize(
    ("client", "fronts"),
    [(inspector, ["stdio", "http", "sse"]), (modern_inspector, ["stdio", "http"]), (ai_sdk, ["stdio", "http", "sse"])],
)
def test_it_gets_the_same_directly_recorded_and_replayed(client, fronts):
    with listening([*NOTEBOOK, "http"]) as server:
        direct = client(server.url, "shelve", {"shelf": "é"})
        assert direct["content"][0]["text"] == "shelved on é"
        for front in fronts:
            assert through(client, front, "record", f"{front}.jsonl", "--url", server.url) == direct, front
    for front in fronts:
        assert through(client, front, "replay", f"{front}.jsonl") == direct, front


def test_the_manuals_discovery_serves_a_client_that_insists_on_it():
    job = ("enqueue", {"title": "one"})
    recorded = inspector([MCPREEL, "record", CASSETTE, "--", *DEMO], *job)
    assert inspector([MCPREEL, "replay", CASSETTE], *job, "modern", status=1)
    lines = re.search(r"```jsonl\n(.*?server/discover.*?)```", (ROOT / "docs/matching.md").read_text(), re.DOTALL)[1]
    Path("modern.jsonl").write_text(lines + Path(CASSETTE).read_text())
    assert inspector([MCPREEL, "replay", "modern.jsonl"], *job, "modern") == recorded

"""What an official client gets from an odd server directly, it gets through us on every front, and from the replay."""

import contextlib
import json
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from harness import HERE, MCPREEL, NODE, PYTHON2_BIN, listening, run

QUIRKY = [sys.executable, HERE / "servers/quirky.py"]
CLIENTS = {
    "ts1": ([NODE, HERE / "clients/many.mjs", "1"], ["stdio", "http", "sse", "ws"]),
    "ts2": ([NODE, HERE / "clients/many.mjs", "2"], ["stdio", "http"]),
    "py2": ([PYTHON2_BIN / "python", HERE / "clients/many.py"], ["stdio", "http", "sse"]),
}
# What each client cannot cope with directly, or only by luck. Every quirk is one that some client copes with.
TYPESCRIPT_FAILS = {"cookie", "legacy-cookie", "null-id-error", "error-with-400", "error-with-404", "wrong-id"}
TYPESCRIPT_FAILS |= {"notification-400", "redirect-cookie"}
RENAMING = {"late-session", "rotating-session"}
FAILS = {
    "ts1": TYPESCRIPT_FAILS,
    "ts2": TYPESCRIPT_FAILS | RENAMING | {"notification-stream"},
    "py2": {"accepted", "accepted-in-words", "answer-on-get", "get-503-once", "list", "json-bom", "legacy-blocking"}
    | {"junk-event", "spaced-header"}
    | RENAMING,
}
assert not set.intersection(*FAILS.values())


def meet(client, servers):
    done = run(CLIENTS[client][0], stdin=json.dumps({"timeout": 15, "servers": servers}))
    print(done.stderr)
    return json.loads(done.stdout)


def through(client, front, commands):
    """Has the client meet `mcpreel COMMAND` for each name. Every listener must end well."""
    commands = {name: [str(MCPREEL), *words] for name, words in commands.items()}
    if front == "stdio":
        return meet(client, commands)
    with contextlib.ExitStack() as stack:
        listeners = {
            name: stack.enter_context(listening([*words, "--listen", "0"])) for name, words in commands.items()
        }
        answers = meet(client, {name: listener.url_for(front) for name, listener in listeners.items()})
        for listener in listeners.values():
            listener.process.terminate()
        assert [name for name, listener in listeners.items() if listener.process.wait() != 0] == []
    return answers


@pytest.mark.parametrize("client", CLIENTS)
def test_each_quirk_is_the_same_directly_recorded_and_replayed(client, monkeypatch):
    # Python would read these certificates for each of its hundreds of connections.
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with listening(QUIRKY) as server:
        paths = json.load(build_opener(ProxyHandler({})).open(server.url))
        urls = {name: server.url + path for path in paths if (name := path.split("/")[0]) not in FAILS[client]}
        direct = meet(client, urls)
        assert [name for name, answers in direct.items() if answers is None] == []
        assert direct["none"] == ["echo", "one", "twö"]
        for front in CLIENTS[client][1]:
            recorded = through(
                client, front, {name: ["record", f"{front}/{name}.jsonl", "--url", url] for name, url in urls.items()}
            )
            assert recorded == direct, f"recorded on {front}"
    for front in CLIENTS[client][1]:
        replayed = through(client, front, {name: ["replay", f"{front}/{name}.jsonl"] for name in urls})
        assert replayed == direct, f"replayed on {front}"
    assert [path for path in Path().glob("*/*.jsonl") if "sticky" in path.read_text()] == []

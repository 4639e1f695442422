"""Every SDK on every transport that it ships, in front of servers on every transport that they ship."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EVERYTHING, GREETER, MCPREEL, NOTEBOOK, call, listening, play, text
from sessions import ANSWERS, CASSETTE, NOTEBOOK_TOUR, assert_notebook_tour, record, replay, seen, through


@contextlib.contextmanager
def serving(server, transport):
    """A server's command or, while it listens, its URL."""
    if transport == "stdio":
        yield server
    else:
        with listening([*server, transport]) as listener:
            yield listener.url


def record_and_replay(server, back, recorder, player, steps, answers):
    """`recorder` and `player` are CLIENT/FRONT. Returns what the first was told, which the second must be told too."""
    with serving(server, back) as address:
        client, front = recorder.split("/")
        live = record(client, address, steps, front=front, answers=answers)
    client, front = player.split("/")
    again = replay(client, steps, front=front, answers=answers)
    assert seen(again) == seen(live)
    assert again["protocol_version"] == live["protocol_version"]
    return live


@pytest.mark.parametrize(
    ("back", "recorder", "player"),
    [
        ("http", "ts1/http", "py1/ws"),
        ("http", "py2/http", "rmcp/http"),
        ("http", "rmcp/stdio", "ts2/sse"),
        ("http", "ts1/ws", "py2/http"),
        ("sse", "py1/sse", "ts2-negotiate/http"),
        ("sse", "ts2-negotiate/http", "py1/stdio"),
        ("sse", "py2/stdio", "ts1/ws"),
        ("stdio", "py1/ws", "ts1/sse"),
        ("stdio", "rmcp-negotiate/http", "py1/http"),
    ],
)
def test_server_everything(back, recorder, player):
    steps = [
        call("trigger-long-running-operation", duration=0.1, steps=3),
        call("trigger-sampling-request", prompt="A motto?", maxTokens=20),
        call("get-tiny-image"),
    ]
    live = record_and_replay(EVERYTHING, back, recorder, player, steps, {"sampling": ANSWERS["sampling"]})
    operation, sampling, image = live["steps"]
    assert operation["progress"] == [1, 2, 3]
    assert "Onwards" in text(sampling)
    assert "image" in [block["type"] for block in image["result"]["content"]]


@pytest.mark.parametrize(
    ("back", "recorder", "player", "version"),
    [
        ("http", "ts1/http", "py1/http", "2025-11-25"),
        ("http", "ts1/sse", "py2-handshake/sse", "2025-11-25"),
        ("http", "ts2/stdio", "rmcp/http", "2025-11-25"),
        ("sse", "rmcp/http", "py1/sse", "2025-11-25"),
        ("stdio", "ts2/http", "py2-handshake/http", "2025-11-25"),
        ("http", "py2/http", "ts2-negotiate/http", "2026-07-28"),
        ("http", "rmcp-negotiate/http", "py2/stdio", "2026-07-28"),
        ("http", "ts2-negotiate/stdio", "rmcp-negotiate/http", "2026-07-28"),
        ("http", "py2/sse", "ts2-negotiate/sse", "2026-07-28"),
        ("stdio", "ts2-negotiate/http", "py2/http", "2026-07-28"),
    ],
)
def test_python_server(back, recorder, player, version):
    live = record_and_replay(NOTEBOOK, back, recorder, player, NOTEBOOK_TOUR, ANSWERS)
    assert_notebook_tour(live)
    assert live["protocol_version"] == version


@pytest.mark.parametrize(
    ("back", "recorder", "player"),
    [("ws", "ts1/ws", "py2/http"), ("ws", "py2/stdio", "py1/ws"), ("http", "ts2/sse", "rmcp-negotiate/http")],
)
def test_python_1_server(back, recorder, player):
    live = record_and_replay(GREETER, back, recorder, player, [call("greet")], ANSWERS)
    assert (text(live["steps"][0]), live["steps"][0]["progress"]) == ("Hello, Ada", [1])


@pytest.mark.parametrize(("recorder", "player"), [("py2/http", "py2/stdio"), ("ts1/stdio", "ts1/http")])
def test_a_server_that_answers_in_plain_json(recorder, player):
    live = record_and_replay(NOTEBOOK, "json", recorder, player, [call("write", note="milk")], {})
    assert text(live["steps"][0]) == "1"


@pytest.mark.parametrize(
    ("server", "back", "recorder", "player"),
    [
        ("notebook", "http", "py2/http", "ts2-negotiate/http"),
        ("notebook", "http", "ts2-negotiate/stdio", "py2/http"),
        ("notebook", "stdio", "py2/http", "ts2-negotiate/stdio"),
        ("everything", "stdio", "py1/http", "ts1/http"),
    ],
)
def test_a_subscription_has_a_stream_of_its_own(server, back, recorder, player):
    command, step, uri = {
        "notebook": (NOTEBOOK, call("write", note="milk"), "notes://all"),
        "everything": (EVERYTHING, call("toggle-subscriber-updates"), "demo://resource/dynamic/text/1"),
    }[server]
    with serving(command, back) as address:
        client, front = recorder.split("/")
        live = record(client, address, [step | {"watch": uri}], front=front)
    assert live["steps"][0]["updated"] == uri

    client, front = player.split("/")
    assert replay(client, [step | {"watch": uri}], front=front)["steps"] == live["steps"]


def test_a_stateless_http_recording_serves_handshake_clients():
    steps = [call("count", to=2), call("write", note="milk")]
    with serving(NOTEBOOK, "http") as url:
        live = record("py2", url, steps, front="http")
    assert live["protocol_version"] == "2026-07-28"

    for client, front in [("ts1", "http"), ("py1", "sse"), ("ts1", "ws")]:
        assert replay(client, steps, front=front)["steps"] == live["steps"], (client, front)


def test_one_listener_gives_each_client_its_own_position():
    steps = [call("write", note="milk"), call("write", note="milk")]
    live = record("ts1", NOTEBOOK, steps)
    assert [text(step) for step in live["steps"]] == ["1", "2"]

    clients = [("py1", "http"), ("py2", "sse"), ("ts1", "ws"), ("ts2", "http"), ("rmcp", "http")]
    with listening([MCPREEL, "replay", CASSETTE, "--listen", "0"]) as listener, ThreadPoolExecutor() as pool:
        outputs = [pool.submit(play, client, listener.url_for(front), steps) for client, front in clients]
        assert [output.result()["steps"] for output in outputs] == [live["steps"]] * len(clients)
        assert listener.stop() == 0


def test_a_miss_fails_the_listener_but_not_the_connection():
    record("ts1", NOTEBOOK, [call("write", note="milk")])

    # The Python 1.x client gives up altogether at an HTTP error.
    for client in ["py1", "py2-stateless"]:
        steps = [call("write", note="eggs"), call("write", note="milk")]
        missed, found = replay(client, steps, front="http", ok=False)["steps"]
        assert "$.params.arguments.note" in missed["error"]["message"], client
        assert text(found) == "1"


def test_a_call_that_was_given_up_without_a_cancellation_is_a_miss():
    write = call("write", note="milk")
    with serving(NOTEBOOK, "http") as url:
        live = record("py1", url, [call("wait") | {"cancel": True}, write], front="http")
    assert live["steps"][0] == {"cancelled": True}

    missed, found = replay("py1", [call("wait"), write], front="http", ok=False)["steps"]
    assert "never answered" in missed["error"]["message"]
    assert found == live["steps"][1]

    remedy = re.search(r"--fault hang,line=\d+", missed["error"]["message"])[0].split()
    waited, found = replay("py1", [call("wait"), write], *remedy, front="http", timeout=3)["steps"]
    assert "Timed out" in waited["error"]["message"]
    assert found == live["steps"][1]


def test_proxy_bridges_without_a_cassette():
    with serving(NOTEBOOK, "sse") as url:
        assert_notebook_tour(through(["proxy", "--url", url], "ts1", NOTEBOOK_TOUR, front="ws", answers=ANSWERS))

"""A cassette of any protocol revision serves clients of both eras."""

import pytest
from harness import NOTEBOOK, call, text
from sessions import ANSWERS, LIST_TOOLS, LOG_EVERYTHING, record, replay, seen

STATELESS = "2026-07-28"
STEPS = [
    LIST_TOOLS,
    LOG_EVERYTHING,
    call("count", to=2),
    call("write", note="milk"),
    call("write", note=""),
    {"method": "resources/read", "params": {"uri": "notes://all"}},
    {"method": "prompts/get", "params": {"name": "summarise", "arguments": {"style": "plain"}}},
]


def assert_steps(output):
    _, _, count, write, refused, read, prompt = output["steps"]
    assert (count["progress"], output["logs"]) == ([1, 2], ["at 1", "at 2"])
    assert text(write) == "1"
    assert refused["result"]["isError"]
    assert read["result"]["contents"][0]["text"] == "milk"
    assert "plain style" in prompt["result"]["messages"][0]["content"]["text"]


@pytest.mark.parametrize(
    ("version", "recorder", "players"),
    [
        ("2024-11-05", "py1", ["py2", "ts1"]),
        ("2025-03-26", "ts2", ["rmcp-negotiate", "py1"]),
        ("2025-06-18", "rmcp", ["ts2-negotiate", "py2"]),
        ("2025-11-25", "ts1", ["py2", "rmcp"]),
    ],
)
def test_a_handshake_recording(version, recorder, players):
    live = record(recorder, NOTEBOOK, STEPS, protocol_version=version)
    assert_steps(live)
    assert live["protocol_version"] == version

    for client in players:
        again = replay(client, STEPS)
        assert (seen(again), again["protocol_version"]) == (seen(live), version), client
    # This client will not fall back, and rejects a result without the stateless envelope.
    assert seen(replay("py2-stateless", STEPS)) == seen(live)


# Only the first of these leaves a `server/discover` in the session that has the calls.
@pytest.mark.parametrize("recorder", ["py2", "ts2-negotiate", "py2-stateless"])
def test_a_stateless_recording(recorder):
    live = record(recorder, NOTEBOOK, STEPS)
    assert_steps(live)
    assert live["protocol_version"] == STATELESS

    for client, version in [("ts1", "2025-11-25"), ("rmcp-negotiate", STATELESS)]:
        again = replay(client, STEPS)
        assert (seen(again), again["protocol_version"]) == (seen(live), version), client


def test_a_stateless_recording_shakes_hands_at_each_earlier_revision():
    live = record("py2", NOTEBOOK, STEPS)

    offers = [("ts2", "2024-11-05"), ("rmcp", "2025-03-26"), ("ts2", "2025-06-18"), ("py1", "2025-11-25")]
    for client, version in offers:
        again = replay(client, STEPS, protocol_version=version)
        assert (seen(again), again["protocol_version"]) == (seen(live), version), client
    # rmcp offers the stateless revision in its handshake, where that cannot be agreed on.
    assert replay("rmcp", STEPS)["protocol_version"] == "2025-11-25"


@pytest.mark.parametrize("recorder", ["ts1", "py2"])
def test_pings_and_a_log_level_are_never_misses(recorder):
    write = call("write", note="milk")
    live = record(recorder, NOTEBOOK, [write])

    steps = replay("py1", [{"method": "ping"}, LOG_EVERYTHING, write, {"method": "ping"}])["steps"]
    assert steps == [{"result": {}}, {"result": {}}, *live["steps"], {"result": {}}]


def test_a_stateless_request_without_a_log_level_gets_no_logs():
    count = call("count", to=2)
    assert record("ts1", NOTEBOOK, [count])["logs"] == ["at 1", "at 2"]

    again = replay("py2-stateless", [count])
    assert (again["steps"][0]["progress"], again["logs"]) == ([1, 2], [])


@pytest.mark.parametrize(("recorder", "player"), [("py2", "ts1"), ("ts1", "py2-stateless")])
def test_a_question_cannot_cross_eras_and_the_miss_says_so(recorder, player):
    steps = [call("interview"), call("write", note="milk")]
    live = record(recorder, NOTEBOOK, steps, answers=ANSWERS)

    missed, found = replay(player, steps, answers=ANSWERS, ok=False)["steps"]
    assert any(word in missed["error"]["message"] for word in ("handshake", "stateless", STATELESS))
    assert found == live["steps"][1]


def test_with_a_session_of_each_era_every_client_is_asked_in_its_own_way():
    steps = [call("interview")]
    live = record("ts1", NOTEBOOK, steps, answers=ANSWERS)
    assert seen(record("py2", NOTEBOOK, steps, answers=ANSWERS)) == seen(live)

    for client in ["py1", "ts2-negotiate", "py2-stateless", "rmcp"]:
        assert seen(replay(client, steps, answers=ANSWERS)) == seen(live), client

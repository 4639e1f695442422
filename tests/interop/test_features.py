"""Exchanges of more than a request and its response, over stdio, recorded with one SDK and replayed to others."""

import pytest
from harness import BAKERY, EVERYTHING, NOTEBOOK, call, text
from sessions import ANSWERS, NOTEBOOK_TOUR, assert_notebook_tour, record, replay, seen


@pytest.mark.parametrize(
    ("recorder", "players", "version"),
    [
        ("py2-handshake", ["ts1", "rmcp"], "2025-11-25"),
        ("ts1", ["py1", "py2"], "2025-11-25"),
        ("rmcp", ["py1", "ts2-negotiate"], "2025-11-25"),
        ("py2", ["ts2-negotiate", "rmcp-negotiate"], "2026-07-28"),
        ("ts2-negotiate", ["py2", "py2-stateless"], "2026-07-28"),
        ("rmcp-negotiate", ["py2"], "2026-07-28"),
    ],
)
def test_pages_progress_logs_cancellation_and_questions(recorder, players, version):
    live = record(recorder, NOTEBOOK, NOTEBOOK_TOUR, answers=ANSWERS)
    assert_notebook_tour(live)
    assert live["protocol_version"] == version

    for client in players:
        again = replay(client, NOTEBOOK_TOUR, answers=ANSWERS)
        assert seen(again) == seen(live), client
        assert again["protocol_version"] == version, client


@pytest.mark.parametrize(("recorder", "player"), [("ts1", "py1"), ("py2", "ts2-negotiate")])
def test_declining_what_was_accepted_is_a_miss(recorder, player):
    steps = [call("interview")]
    assert "Ada" in text(record(recorder, NOTEBOOK, steps, answers=ANSWERS)["steps"][0])

    output = replay(player, steps, answers=ANSWERS | {"elicitation": {"action": "decline"}}, ok=False)
    assert "decline" in output["steps"][0]["error"]["message"]
    assert output["asked"] == ["elicitation"]


def test_a_write_too_many_is_a_miss_but_a_read_repeats():
    write, read = call("write", note="milk"), {"method": "resources/read", "params": {"uri": "notes://all"}}
    before, written, after = record("ts1", NOTEBOOK, [read, write, read])["steps"]
    assert before != after

    steps = replay("py2", [read, write, read, read, write], ok=False)["steps"]
    assert steps[:4] == [before, written, after, after]
    assert "--reuse" in steps[4]["error"]["message"]


def test_a_subscription_after_a_handshake():
    uri = "demo://resource/dynamic/text/1"
    steps = [call("toggle-subscriber-updates") | {"watch": uri}, call("toggle-subscriber-updates")]
    live = record("py1", EVERYTHING, steps)
    assert live["steps"][0]["updated"] == uri

    for client in ["ts1", "ts2-negotiate"]:
        assert seen(replay(client, steps)) == seen(live), client


@pytest.mark.parametrize(("recorder", "player"), [("py2", "ts2-negotiate"), ("ts2-negotiate", "py2")])
def test_stateless_subscriptions_follow_the_live_listen_id(recorder, player):
    steps = [call("write", note=note) | {"watch": "notes://all"} for note in ("milk", "eggs")]
    live = record(recorder, NOTEBOOK, steps)
    assert [(text(step), step["updated"]) for step in live["steps"]] == [("1", "notes://all"), ("2", "notes://all")]

    assert seen(replay(player, steps)) == seen(live)


def test_a_task_is_polled_to_its_result():
    steps = [call("simulate-research-query", topic="tides") | {"task": True}]
    live = record("ts1", EVERYTHING, steps)
    assert live["steps"][0]["statuses"] == ["working", "completed"]
    assert "Research Report: tides" in text(live["steps"][0])

    assert seen(replay("py1", steps)) == seen(live)


def test_a_stateless_task_asks_for_input():
    steps = [call("bake") | {"task": True}]
    live = record("ts2-negotiate", BAKERY, steps, answers=ANSWERS)
    assert live["steps"][0]["statuses"] == ["input_required", "completed"]
    assert text(live["steps"][0]) == "A cake for Ada"

    # No other SDK has the tasks extension.
    assert seen(replay("ts2-negotiate", steps, answers=ANSWERS)) == seen(live)

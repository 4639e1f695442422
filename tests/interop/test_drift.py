"""`drive`, `verify`, `diff` and `check` with real servers."""

import json
import os
from pathlib import Path

import pytest
from harness import (
    BAKERY,
    EVERYTHING,
    MCPREEL,
    NODE_BIN,
    NOTEBOOK,
    PYTHON1_BIN,
    ROOT,
    call,
    listening,
    mcpreel,
    play,
)

SCENARIOS = ROOT / "examples/scenarios"

INTERVIEW = """
protocol: {protocol}
replies:
  elicitation: {{action: accept, content: {{name: Ada}}}}
  sampling: {{role: assistant, model: m, content: {{type: text, text: Onward}}}}
  roots: {{roots: [{{uri: "file:///project", name: project}}]}}
steps:
  - call: interview
    expect: {{text: "Ada of project: Onward"}}
  - call: write
    with: {{note: first}}
    expect: {{result: 1}}
  - call: shelve
    with: {{shelf: top}}
  - read: notes://all
    expect: {{text: first}}
  - prompt: summarise
    with: {{style: terse}}
    expect: {{text: {{contains: terse}}}}
  - list: tools
    expect:
      tools[*].name: {{contains: interview}}
"""


@pytest.mark.parametrize("name", ["commit-notes", "remember-meeting", "offices"])
def test_a_workflow_across_real_servers_plays_live_and_from_its_cassettes(name):
    path = os.pathsep.join([str(PYTHON1_BIN), str(NODE_BIN), os.environ["PATH"]])
    live = os.environ | {"PATH": path, "MEMORY_FILE": str(Path("memory.jsonl").resolve())}
    command = ["drive", SCENARIOS / f"{name}.yaml", "--cassettes", "c", "--repeat", "2", "--json"]
    recorded = json.loads(mcpreel(*command, env=live).stdout)
    replayed = json.loads(mcpreel(*command, "--strict", env={"PATH": "", "CI": "true"}).stdout)

    assert recorded["checksums"] and replayed["checksums"] == recorded["checksums"]
    assert len(replayed["calls"]) == len(recorded["calls"])
    assert len({entry["server"] for entry in recorded["calls"]}) >= 2
    mcpreel("check", "c", "--init")
    assert "contract)" in mcpreel("check", "c", "--max-age", "1d").stdout


@pytest.mark.parametrize("protocol", ["2025-11-25", "2026-07-28"])
def test_questions_pages_and_mirrored_headers_work_in_both_eras(protocol):
    Path("notebook.yaml").write_text(INTERVIEW.format(protocol=protocol))
    with listening([*NOTEBOOK, "http"]) as server:
        mcpreel("drive", "notebook.yaml", "--cassettes", ".", "--url", server.url)
    mcpreel("drive", "notebook.yaml", "--cassettes", ".", "--strict")
    mcpreel("check", "notebook.jsonl")

    # Another process seals its `requestState` with another key.
    report = json.loads(mcpreel("verify", "notebook.jsonl", "--all", "--json", "--", *NOTEBOOK).stdout)
    assert report["cassettes"][0]["skipped"] == []
    assert "tools/call interview" in report["cassettes"][0]["compared"]
    assert "skipped tools/call write" in mcpreel("verify", "notebook.jsonl", "--", *NOTEBOOK).stdout


def test_recordings_of_one_server_by_two_sdks_in_two_eras_do_not_differ():
    steps = [{"method": "tools/list"}, call("write", note="a"), call("count", to=2), call("write", note="")]
    for client in ["py2", "ts1"]:
        play(client, [MCPREEL, "record", f"{client}.jsonl", "--", *NOTEBOOK], steps)
        mcpreel("verify", f"{client}.jsonl", "--all", "--", *NOTEBOOK)
    assert "no changes" in mcpreel("diff", "py2.jsonl", "ts1.jsonl").stdout
    mcpreel("check", "py2.jsonl", "ts1.jsonl")


def test_a_server_of_the_other_era_is_still_verified():
    steps = [{"method": "tools/list"}, call("echo", message="hi"), call("get-sum", a=1, b=2)]
    play("ts1", [MCPREEL, "record", "old.jsonl", "--", *EVERYTHING], steps)
    # A replay speaks both eras, and so gives a stateless recording of a server that knows only the handshake.
    play("py2", [MCPREEL, "record", "c.jsonl", "--", MCPREEL, "replay", "old.jsonl"], steps)
    for transport in ["http", "sse"]:
        with listening([*EVERYTHING, transport]) as server:
            assert "no changes" in mcpreel("verify", "c.jsonl", "--all", "--url", server.url).stdout


def test_a_task_is_followed_under_its_new_id():
    steps = [call("bake") | {"task": True}]
    answers = {"elicitation": {"action": "accept", "content": {"name": "Ada"}}}
    play("ts2-negotiate", [MCPREEL, "record", "c.jsonl", "--", *BAKERY], steps, answers=answers)
    report = json.loads(mcpreel("verify", "c.jsonl", "--all", "--json", "--", *BAKERY).stdout)["cassettes"][0]
    assert report["skipped"] == []
    assert any(subject.startswith("tasks/update") for subject in report["compared"])
    mcpreel("check", "c.jsonl")

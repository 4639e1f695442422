"""The official conformance suite, three ways: direct, through `record`, and against `replay` of that recording."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import MCPREEL, NODE, NODE_BIN, RMCP_PEER, listening, read_json, run

SERVER = [RMCP_PEER, "server", "--listen", "0"]


def suite(url, revision, folder, status=None):
    """Runs the suite, and returns each scenario's checks."""
    command = [NODE, NODE_BIN / "conformance", "server", "--url", url, "--requirements", revision, "-o", folder]
    run(command, status=status, timeout=600)
    return {
        re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]: read_json(path)
        for path in Path(folder).glob("*/checks.json")
    }


def having(status, checks):
    return Counter(check["id"] for check in checks if check["status"] == status)


def shortfalls(direct, other):
    """By scenario, the checks that pass directly and not the other way, or fail only the other way."""
    found = {}
    for scenario, expected in direct.items():
        checks = other.get(scenario, [])
        lost = having("SUCCESS", expected) - having("SUCCESS", checks)
        failed = having("FAILURE", checks) - having("FAILURE", expected)
        reasons = {check["id"]: check.get("errorMessage", check["status"]) for check in checks}
        if lost or failed:
            found[scenario] = {name: reasons.get(name, "not run") for name in lost + failed}
    return found


@pytest.mark.parametrize(("revision", "scenarios"), [("2025-11-25", 33), ("2026-07-28", 50)])
def test_every_check_that_passes_directly_passes_recorded_and_replayed(revision, scenarios):
    # Status 0 says that the server meets every requirement, so that the comparison leaves none out.
    with listening(SERVER) as server:
        direct = suite(server.url, revision, "direct", status=0)
    assert len(direct) == scenarios

    with (
        listening(SERVER) as server,
        listening([MCPREEL, "record", "suite.jsonl", "--listen", "0", "--url", server.url]) as recorder,
    ):
        recorded = suite(recorder.url, revision, "recorded")
        assert recorder.stop() == 0
    assert shortfalls(direct, recorded) == {}

    with listening([MCPREEL, "replay", "suite.jsonl", "--listen", "0", "--report", "report.json"]) as player:
        replayed = suite(player.url, revision, "replayed")
        status = player.stop()
    assert shortfalls(direct, replayed) == {}
    assert (read_json("report.json")["misses"], status) == ([], 0)

from asyncio import run

import planner
import pytest


@pytest.fixture(autouse=True)
def empty_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "memory.jsonl"))


def test_three_servers_at_once():
    assert run(planner.overview("kickoff", "06:00")) == "kickoff: 09:00 at head office, 3 offices invited, 0 notes"


def test_a_value_passes_from_one_server_to_the_next():
    assert run(planner.book("review", "Pune", "08:00")) == "13:30 in Pune"


def test_what_one_session_writes_the_next_reads():
    assert run(planner.notes_on("retro")) == []
    run(planner.book("retro", "Tokyo", "01:15"))
    assert run(planner.notes_on("retro")) == ["10:15 in Tokyo"]

"""Each test breaks the wire in one way. The server is `mcpreel replay`, so no real one is needed."""

import asyncio
import json
from pathlib import Path

import pytest
from task_queue import Refused, TaskQueue

CASSETTE = Path(__file__).parent / "cassettes/day.jsonl"


class Bench:
    """A wrapper on a faulty replay. It notes its pauses in place of taking them."""

    def __init__(self, folder):
        self.folder, self.pauses = folder, []

    def run(self, steps, *faults):
        # With --state, a new process goes on where the last one died, and a fault's count goes on too.
        command = ["mcpreel", "replay", CASSETTE, "--state", self.folder / "state", "--report", self.folder / "report"]
        command += [f"--fault={fault}" for fault in faults]

        async def main():
            async with TaskQueue([str(word) for word in command], timeout=2, sleep=self._pause) as self.queue:
                return await steps(self.queue)

        result = asyncio.run(main())
        self.report = json.loads((self.folder / "report").read_text())
        # No miss hid behind a safe default, and every fault fired.
        assert self.report["ok"]
        return result

    def tools(self):
        return [call["tool"] for call in self.report["calls"] if call["tool"]]

    async def _pause(self, seconds):
        self.pauses.append(seconds)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


async def ten_calls(queue):
    tasks = [await queue.enqueue(f"Job {number}") for number in range(1, 6)]
    return tasks, [await queue.state(task) for task in tasks]


async def enqueue_and_claim(queue):
    return await queue.claim(await queue.enqueue("Job 1"), "w1")


async def unknown_tool(queue):
    with pytest.raises(Refused, match="tool not found"):
        await queue.call("purge")


def test_ten_calls_on_one_session(bench):
    tasks, states = bench.run(ten_calls)
    assert (tasks, states) == ([f"task-{number}" for number in range(1, 6)], ["queued"] * 5)
    assert (len(bench.tools()), bench.pauses, bench.queue.starts) == (10, [], 1)


def test_a_crash_in_mid_call_is_retried(bench):
    assert bench.run(enqueue_and_claim, "exit,at=halfway,tool=claim,first=1")
    assert bench.tools() == ["enqueue", "claim", "claim"]


def test_a_late_answer_times_out_and_is_retried(bench):
    assert bench.run(enqueue_and_claim, "delay=1h,tool=claim,first=1")
    assert (bench.tools(), bench.pauses) == (["enqueue", "claim", "claim"], [0.1])


@pytest.mark.parametrize("fault", ["malformed", "malformed=text"])
def test_malformed_json_is_retried(bench, fault):
    assert bench.run(enqueue_and_claim, f"{fault},tool=claim,first=1")
    assert bench.tools() == ["enqueue", "claim", "claim"]


def test_an_unknown_tool_is_not_retried(bench):
    bench.run(unknown_tool)
    assert (bench.tools(), bench.pauses) == (["purge"], [])


def test_a_server_that_always_exits_gives_the_safe_default_after_three_retries(bench):
    assert bench.run(enqueue_and_claim, "exit=3,tool=claim") is False
    assert (bench.tools().count("claim"), bench.pauses) == (4, [0.1, 0.2, 0.4])


def test_work_goes_on_after_a_restart(bench):
    tasks, states = bench.run(ten_calls, "exit,tool=status,first=2")
    assert (tasks[-1], states, bench.queue.starts) == ("task-5", ["queued"] * 5, 3)


def test_a_task_is_spooled_when_the_server_is_unavailable(bench):
    assert bench.run(lambda queue: queue.enqueue("Job 1"), "unavailable") is None
    assert (bench.queue.spooled, bench.tools(), len(bench.report["faults"])) == (["Job 1"], [], 4)

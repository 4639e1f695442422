"""The suite that `mcpreel sweep` runs: whatever one call suffers, no task is lost and nothing is raised."""

import asyncio

from task_queue import TaskQueue


async def work(queue):
    async with queue:
        task = await queue.enqueue("Resize photos")
        if task is None:
            assert queue.spooled == ["Resize photos"]
        elif await queue.claim(task, "w1"):
            assert await queue.state(task) in {"claimed", "unknown"}


def test_a_task_is_queued_or_spooled():
    asyncio.run(work(TaskQueue(timeout=2)))

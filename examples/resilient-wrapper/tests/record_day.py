"""Records the cassette of test_faults.py from the real server: `pytest tests/record_day.py`."""

import asyncio

from task_queue import SERVER, TaskQueue
from test_faults import CASSETTE, ten_calls, unknown_tool


def test_record():
    async def day():
        async with TaskQueue(["mcpreel", "record", str(CASSETTE), "--overwrite", "--", *SERVER]) as queue:
            await ten_calls(queue)
            assert await queue.claim("task-1", "w1")
            await unknown_tool(queue)

    asyncio.run(day())

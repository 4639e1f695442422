"""The same suite for a wrapper that has no timeout. It passes, and `mcpreel sweep` shows where it hangs."""

import asyncio

from task_queue import TaskQueue
from test_worker import work


def test_a_task_is_queued_or_spooled():
    asyncio.run(work(TaskQueue(timeout=None)))

"""These pass as they are. TITLE makes most of them miss, and FAIL makes them fail by themselves."""

import contextlib
import os

import pytest
from mcp import Client, MCPError

QUEUE = ["mcpreel", "demo", "--serve"]
TITLE, FAIL = os.environ.get("TITLE", "recorded"), "FAIL" in os.environ
pytestmark = pytest.mark.anyio


async def enqueue(reel, title):
    async with Client(reel.stdio) as client:
        with contextlib.suppress(MCPError):
            return await client.call_tool("enqueue", {"title": title})


async def test_swallows(mcpreel):
    reel = mcpreel.server(QUEUE)
    await enqueue(reel, TITLE)
    await enqueue(reel, "a later process")
    assert not FAIL


async def test_raises(mcpreel):
    assert await enqueue(mcpreel.server(QUEUE), TITLE)
    if FAIL:
        pytest.skip()


@pytest.fixture
async def tidied(mcpreel):
    reel = mcpreel.server(QUEUE)
    yield reel
    await enqueue(reel, TITLE)
    assert not FAIL


async def test_misses_at_teardown(tidied):
    await enqueue(tidied, "the same")


async def test_innocent(mcpreel):
    assert await enqueue(mcpreel.server(QUEUE), "the same")

import pytest
from client import connect, stdio

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def call():
    async with connect(stdio()) as call:
        yield call
        await call("flavour")


@pytest.fixture(scope="module")
async def first(call):
    return await call("add", text="first")


async def test_reads_what_the_fixture_made(call, first):
    assert await call("get", id=first) == "first"


@pytest.mark.parametrize("text", ["a", "b"])
async def test_adds(call, text):
    before = int(await call("count"))
    assert await call("get", id=await call("add", text=text)) == text
    assert int(await call("count")) == before + 1

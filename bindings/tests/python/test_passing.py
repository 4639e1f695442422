"""Each of these is run twice: to record, and to replay."""

import json
import uuid

import pytest
from mcp import Client, MCPError, StdioServerParameters

QUEUE = ["mcpreel", "demo", "--serve"]
pytestmark = [pytest.mark.anyio, pytest.mark.mcpreel(bind="$.params.arguments.idempotency_key")]


async def call(server, tool, **arguments):
    async with Client(server) as client:
        return json.loads((await client.call_tool(tool, arguments)).content[0].text)


async def test_calls(mcpreel):
    reel = mcpreel.server(QUEUE)
    await call(reel.stdio, "enqueue", title="a", idempotency_key=str(uuid.uuid4()))
    (made,) = (call for call in reel.calls() if call.tool)
    assert (made.method, made.tool, made.params["arguments"]["title"]) == ("tools/call", "enqueue", "a")
    assert reel.report()["ok"]


async def test_url(mcpreel):
    assert (await call(mcpreel.server(QUEUE).url, "describe_job", job="squares"))["steps"] == 3


async def test_remote_server(mcpreel):
    # A second reel stands in for the remote server, and is only recorded from.
    with_token = {"url": mcpreel.server(QUEUE, name="far").url, "headers": {"X-Api-Key": "correct-horse-battery"}}
    await call(with_token["url"], "describe_job", job="squares")
    reel = mcpreel.server(with_token, name="near")
    assert (await call(reel.stdio, "enqueue", title="correct-horse-battery"))["state"] == "queued"


async def test_parameters_and_variables(mcpreel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = {"API_TOKEN": "correct-horse-battery"}
    reel = mcpreel.server(StdioServerParameters(command=QUEUE[0], args=QUEUE[1:], env=env), var={"home": tmp_path})
    assert (await call(reel.stdio, "enqueue", title=f"{tmp_path}/a"))["title"] == f"{tmp_path}/a"
    await call(reel.stdio, "enqueue", title=env["API_TOKEN"])


@pytest.mark.mcpreel(fault="exit,tool=enqueue,first=2")
async def test_retries(mcpreel):
    reel = mcpreel.server(QUEUE)
    for _ in range(2):
        async with Client(reel.stdio) as client:
            with pytest.raises(MCPError):
                await client.call_tool("enqueue", {"title": "a"})
    await call(reel.stdio, "enqueue", title="a", idempotency_key=str(uuid.uuid4()))
    assert [call.tool for call in reel.calls() if call.tool] == ["enqueue"] * 3


@pytest.mark.mcpreel(stub={"tool": "describe_job", "arguments": {"job": "big"}, "json": {"steps": 9}})
async def test_stubs(mcpreel):
    reel = mcpreel.server(QUEUE)
    assert [(await call(reel.stdio, "describe_job", job=job))["steps"] for job in ["big", "squares"]] == [9, 3]
    reel.stub(tool="describe_job", json={"job": "{{request:$.params.arguments.job}}"})
    assert await call(reel.url, "describe_job", job="big") == {"job": "big"}
    assert [call.stub for call in reel.calls() if call.tool] == ["describe_job (stub 1)", None, "describe_job (stub 2)"]
    with pytest.raises(Exception, match="give the stub an answer"):
        reel.stub(tool="status")


async def test_stubs_alone(mcpreel):
    reel = mcpreel.server(stub=[{"tool": "quota", "json": {"left": 0}}])
    async with Client(reel.stdio) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["quota"]
    assert await call(reel.stdio, "quota") == {"left": 0}


async def test_fleet(mcpreel):
    fleet = mcpreel.fleet(".mcp.json")
    assert sorted(fleet) == ["queue", "time", "unused"]
    zone = await call(fleet["time"].stdio, "get_current_time", timezone="UTC")
    entry = json.loads(fleet.config.read_text())["mcpServers"]["queue"]
    assert (await call(StdioServerParameters(**entry), "enqueue", title=zone["datetime"]))["title"] == zone["datetime"]


class TestGroup:
    @pytest.mark.parametrize("title", ["a/b", "a_b"])
    async def test_each(self, mcpreel, title):
        reel = mcpreel.server(QUEUE)
        with pytest.raises(Exception, match="give each a `name`"):
            mcpreel.server(QUEUE)
        assert (await call(reel.stdio, "enqueue", title=title))["title"] == title

"""Tests, for pytest, whose client signs in to `servers/vault.py` by itself. It is at `$VAULT`."""

import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def consent(url: str) -> None:
    await asyncio.create_subprocess_exec(*os.environ["BROWSER"].split(), url)


async def texts(auth: BrowserAuth, *calls: tuple[str, dict[str, str]]) -> list[str]:
    async with (
        httpx2.AsyncClient(auth=auth, timeout=60) as http,
        Client(streamable_http_client(os.environ["VAULT"], http_client=http)) as client,
    ):
        results = [await client.call_tool(*call) for call in calls]
    return [block.text for result in results for block in result.content if block.type == "text"]


AUTH = BrowserAuth("tests", open_url=consent)
BALANCE = ("balance", {"account": "ada"})


def test_it_signs_in() -> None:
    assert asyncio.run(texts(AUTH, ("whoami", {}), BALANCE))[1] == "ada has 12 coins"


def test_it_outlasts_its_token() -> None:
    assert asyncio.run(texts(AUTH, ("outlast", {}), ("whoami", {}), BALANCE))[2] == "ada has 12 coins"

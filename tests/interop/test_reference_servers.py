"""The reference servers over stdio: one client records, and the others get the same answers with the server gone."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import EVERYTHING, FETCH, GIT, TIME, call, run, text
from sessions import ANSWERS, CASSETTE, LIST_TOOLS, record, replay, seen


def test_git_replays_a_commit_with_the_repository_gone(tmp_path):
    repo = tmp_path / "repo"
    run(["git", "init", repo], env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    (repo / "poem.txt").write_text("é日🦀\n")
    steps = [
        LIST_TOOLS,
        call("git_status", repo_path=str(repo)),
        call("git_add", repo_path=str(repo), files=["poem.txt"]),
        call("git_commit", repo_path=str(repo), message="Add a poem"),
        call("git_status", repo_path=str(repo)),
        call("git_show", repo_path=str(repo), revision="HEAD"),
        call("git_show", repo_path=str(repo), revision="no-such-branch"),
    ]
    live = record("py2", GIT, steps)
    _, before, _, commit, after, show, unknown = live["steps"]
    assert "poem.txt" in text(before) and "poem.txt" not in text(after)
    assert run(["git", "-C", repo, "rev-parse", "HEAD"]).stdout.strip() in text(commit)
    assert "+é日🦀" in text(show)
    assert unknown["result"]["isError"]

    shutil.rmtree(repo)
    for client in ["py1", "py2", "ts1", "ts2-negotiate", "rmcp"]:
        assert seen(replay(client, steps, "--strict")) == seen(live), client


def test_time_stands_still_for_clients_with_other_habits():
    steps = [
        call("get_current_time", timezone="Asia/Tokyo"),
        call("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Kolkata"),
    ]
    live = record("ts1", TIME, steps)
    assert json.loads(text(live["steps"][1]))["time_difference"] == "+5.5h"

    # The Python clients add a tools/list, which was not recorded; the negotiating ones begin with a probe.
    for client in ["py1", "py2", "ts2", "rmcp-negotiate"]:
        assert seen(replay(client, steps)) == seen(live), client


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/" else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<html><body><h1>Tides</h1><p>High water at noon.</p></body></html>")


def test_fetch_replays_a_page_that_is_no_longer_served():
    with HTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/"
        steps = [
            call("fetch", url=url),
            call("fetch", url=url + "missing"),
            {"method": "prompts/get", "params": {"name": "fetch", "arguments": {"url": url}}},
        ]
        live = record("rmcp", FETCH, steps)
        site.shutdown()
    page, missing, prompt = live["steps"]
    assert "High water at noon." in text(page)
    assert "404" in text(missing)
    assert "Tides" in prompt["result"]["messages"][0]["content"]["text"]

    for client in ["py1", "py2-handshake", "ts1", "ts2"]:
        assert seen(replay(client, steps)) == seen(live), client


@pytest.mark.parametrize(
    ("recorder", "players"), [("py1", ["py2", "ts1", "rmcp"]), ("ts2-negotiate", ["py1", "ts2", "rmcp-negotiate"])]
)
def test_everything_replays_each_kind_of_content_and_request(recorder, players):
    steps = [
        {"method": "prompts/list"},
        {"method": "resources/list"},
        call("get-tiny-image"),
        call("get-structured-content", location="Chicago"),
        call("get-resource-links", count=2),
        call("trigger-long-running-operation", duration=0.1, steps=3),
        call("trigger-sampling-request", prompt="A motto?", maxTokens=20),
        call("trigger-elicitation-request"),
        {"method": "resources/read", "params": {"uri": "demo://resource/dynamic/blob/7"}},
        {"method": "prompts/get", "params": {"name": "args-prompt", "arguments": {"city": "Oslo"}}},
    ]
    answers = {kind: ANSWERS[kind] for kind in ("sampling", "elicitation")}
    live = record(recorder, EVERYTHING, steps, answers=answers)
    assert all("result" in step and "isError" not in step["result"] for step in live["steps"]), live
    assert live["steps"][5]["progress"] == [1, 2, 3]
    assert "Onwards" in text(live["steps"][6]) and "Ada" in text(live["steps"][7])

    for client in players:
        assert seen(replay(client, steps, answers=answers)) == seen(live), client


def test_roots_that_the_server_asks_for_by_itself():
    # A timer makes this server ask shortly after the handshake, whatever call is under way.
    steps = [call("trigger-long-running-operation", duration=1, steps=1), call("get-roots-list")]
    answers = {"roots": ANSWERS["roots"]}
    live = record("ts1", EVERYTHING, steps, answers=answers)
    assert "file:///project" in text(live["steps"][1])

    for client in ["py2", "rmcp"]:
        again = replay(client, steps, answers=answers)
        assert (again["steps"], set(again["asked"])) == (live["steps"], {"roots"}), client


def test_a_secret_in_the_environment_reaches_the_client_but_not_the_cassette():
    secret = "made-up-4f9c2e71b8"
    steps = [LIST_TOOLS, call("get-env"), call("echo", message=f"my key is {secret}")]
    live = record("ts2", EVERYTHING, steps, env={"SHOP_API_KEY": secret})
    assert json.loads(text(live["steps"][1]))["SHOP_API_KEY"] == secret
    assert secret not in Path(CASSETTE).read_text()

    steps[2] = call("echo", message="my key is dummy-credential")
    listing, environment, echo = replay("py2", steps, env={"SHOP_API_KEY": "dummy-credential"})["steps"]
    assert listing == live["steps"][0]
    assert "SHOP_API_KEY" in json.loads(text(environment))
    assert text(echo) == "Echo: my key is dummy-credential"


def test_a_miss_reaches_every_sdk_as_an_error_that_shows_the_difference():
    record("py1", TIME, [call("get_current_time", timezone="Asia/Tokyo")])
    steps = [call("get_current_time", timezone="Europe/Oslo"), call("get_current_time", timezone="Asia/Tokyo")]

    for client in ["py1", "py2", "ts1", "ts2-negotiate", "rmcp"]:
        output = replay(client, steps, ok=False)
        missed, found = output["steps"]
        for part in ["$.params.arguments.timezone", "Asia/Tokyo", "Europe/Oslo"]:
            assert part in missed["error"]["message"] and part in output["stderr"], client
        assert "Asia/Tokyo" in text(found)
        assert len(output["report"]["misses"]) == 1

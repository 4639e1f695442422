"""`mcpreel login`, with the Python SDK's authorization server and with the conformance suite's."""

import contextlib
import json
import re
import shlex
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from harness import HERE, MCPREEL, NODE, NODE_BIN, PYTHON2_BIN, call, listening, mcpreel, play, read_json, run, text
from sessions import CASSETTE, record, replay

VAULT = [PYTHON2_BIN / "python", HERE / "servers/vault.py"]
BROWSER = f"{sys.executable} {HERE / 'clients/browser.py'}"
BALANCE = call("balance", account="ada")
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """In the usual place below HOME, which is among the few variables that the SDKs hand to a server."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("BROWSER", BROWSER)
    return tmp_path / ".config/mcpreel/logins"


@contextlib.contextmanager
def signed_in(*arguments):
    with listening([*VAULT, *arguments]) as server:
        mcpreel("login", server.url)
        yield server.url


def order(url, what):
    return json.load(build_opener(ProxyHandler({})).open(url.removesuffix("mcp") + what, data=b""))


def ask(*arguments, status=0):
    """Makes one call through `mcpreel ARGUMENTS`, and returns all that came out."""
    messages = [
        {"id": 0, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
        BALANCE | {"id": 1},
    ]
    stdin = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    done = mcpreel(*arguments, stdin=stdin, status=status)
    return done.stdout + done.stderr


def follow(advice):
    mcpreel(*shlex.split(re.search(r"`mcpreel (login .*?)`", advice)[1]))


def assert_only_in(store, secrets, *outputs):
    files = [path for path in Path.cwd().rglob("*") if path.is_file() and path.parent != store]
    assert secrets and files
    for content in [*outputs, *(path.read_text(errors="replace") for path in files)]:
        assert [secret for secret in secrets if secret in content] == [], content


@pytest.mark.parametrize(("client", "front"), [("ts1", "stdio"), ("py2", "http")])
def test_a_recording_outlasts_its_token_and_replays_with_no_server_and_no_login(store, client, front):
    steps = [call("whoami"), call("outlast"), BALANCE, call("whoami")]
    with signed_in("2") as url:
        recorded = record(client, url, steps, front=front)
        state = order(url, "state")
    before, _, balance, after = map(text, recorded["steps"])
    assert (balance, before != after, state["renewals"] > 0) == ("ada has 12 coins", True, True)
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in store.iterdir()} == {0o600}
    assert_only_in(store, state["issued"], recorded["stderr"], mcpreel("login", "--list").stdout)

    shutil.rmtree(store)
    replayed = replay(client, steps, "--strict", front=front)
    assert replayed["steps"][1:3] == recorded["steps"][1:3]
    assert not store.exists()


def test_the_advice_at_a_401_works_and_the_refusal_does_not_spoil_the_cassette():
    with listening(VAULT) as server:
        refused = ask("record", CASSETTE, "--url", server.url)
        assert "12 coins" not in refused
        follow(refused)
        assert "12 coins" in ask("record", CASSETTE, "--url", server.url)
    assert "12 coins" in ask("replay", CASSETTE)


def test_behind_a_listener_too_the_answer_after_a_new_login_is_replayed():
    with signed_in() as url:
        order(url, "revoke")
        with listening([MCPREEL, "record", CASSETTE, "--listen", "0", "--url", url]) as recorder:
            with pytest.raises(AssertionError, match="invalid_token"):
                play("ts1", recorder.url, [BALANCE])
            assert recorder.stop() == 2
        mcpreel("login", url)
        record("ts1", url, [BALANCE], front="http")
    assert text(replay("ts1", [BALANCE], front="http")["steps"][0]) == "ada has 12 coins"


def test_every_command_uses_and_renews_the_login(store, monkeypatch):
    monkeypatch.setenv("MCPREEL_LOG", "log")
    with signed_in() as url:
        Path(".mcp.json").write_text(json.dumps({"mcpServers": {"vault": {"type": "http", "url": url}}}))
        Path("s.yaml").write_text(
            f"servers: {{vault: '{url}'}}\nsteps:\n  - call: whoami\n    expect: {{text: nobody}}\n"
        )
        record("ts1", url, [BALANCE, call("whoami")])
        Path(CASSETTE).write_text(Path(CASSETTE).read_text().replace("you are", "you were"))
        outputs, client = [], f'"{MCPREEL}" proxy --url "$MCPREEL_URL_VAULT"'
        for arguments, status, expected in [
            (["proxy", "--url", url], 0, "12 coins"),
            (["verify", CASSETTE, "--url", url], 1, "you are"),
            (["drive", "s.yaml", "--report", "drive.json"], 1, "you are"),
            (["run", "--config", ".mcp.json", "--cassettes", "tapes", "--", "sh", "-c", client], 0, "12 coins"),
        ]:
            renewals = order(url, "expire")["renewals"]
            outputs.append(ask(*arguments, status=status))
            assert (expected in outputs[-1], order(url, "state")["renewals"]) == (True, renewals + 1), outputs[-1]
        assert_only_in(store, order(url, "state")["issued"], *outputs)


@pytest.mark.parametrize("signer", ["client", "mcpreel"])
@pytest.mark.parametrize("language", ["python", "node"])
def test_under_the_hooks_either_may_sign_in_and_the_replay_needs_neither(store, monkeypatch, language, signer):
    shutil.copy(HERE / "clients/own_login.py", "test_vault.py")
    tests = {"python": [PYTHON2_BIN / "pytest", "-q"], "node": [NODE, HERE / "clients/own_login.mjs"]}[language]
    with listening([*VAULT, "2"]) as server:
        monkeypatch.setenv("VAULT", server.url)
        if signer == "mcpreel":
            mcpreel("login", server.url)
        recorded = mcpreel("run", "--", *tests)
        state = order(server.url, "state")
    # A client that signed in though mcpreel had would be the second to register.
    assert (state["clients"], state["renewals"] > 0, store.exists()) == (1, True, signer == "mcpreel")
    assert_only_in(store, state["issued"], recorded.stdout, recorded.stderr)

    shutil.rmtree(store, ignore_errors=True)
    monkeypatch.setenv("CI", "true")
    mcpreel("run", "--strict", "--", *tests)


def test_wrap_says_that_a_login_is_needed_and_the_wrapped_server_finds_it(monkeypatch):
    monkeypatch.setenv("MCPREEL_HOME", str(Path("elsewhere").resolve()))
    with listening(VAULT) as server:
        entry = {"type": "http", "url": server.url, "headers": {"X-Team": "a"}}
        Path(".mcp.json").write_text(json.dumps({"mcpServers": {"vault": entry}}))
        follow(mcpreel("wrap", ".mcp.json", "--cassettes", "tapes").stdout)
        assert "vault: uses the stored login" in mcpreel("wrap", ".mcp.json", "--cassettes", "tapes").stdout
        entry = read_json(".mcp.json")["mcpServers"]["vault"]
        output = play("ts1", [entry["command"], *entry["args"]], [BALANCE], env=entry["env"])
    assert text(output["steps"][0]) == "ada has 12 coins"


def test_recorders_that_renew_at_once_spend_the_refresh_token_once():
    with signed_in() as url, ThreadPoolExecutor(12) as pool:
        for renewals in (1, 2, 3):
            order(url, "expire")
            outputs = pool.map(lambda number: ask("record", f"{number}.jsonl", "--url", url), range(12))
            assert all("12 coins" in output for output in outputs)
            assert order(url, "state")["renewals"] == renewals


def test_other_credentials_win_and_the_token_goes_to_no_other_resource():
    with signed_in() as url:
        assert "12 coins" not in ask("proxy", "--url", url, "--header", "Authorization: Bearer wrong")
        with listening([MCPREEL, "proxy", "--listen", "0", "--url", url]) as proxy:
            assert "12 coins" in ask("proxy", "--url", proxy.url)
            assert "12 coins" not in ask("proxy", "--url", proxy.url, "--header", "Authorization: Bearer wrong")
        assert "needs credentials" in ask("proxy", "--url", url.replace("127.0.0.1", "localhost"))
        assert "12 coins" in ask("proxy", "--url", url + "/?page=1")


def test_each_mishap_has_a_clear_error_and_costs_no_other_login(store, monkeypatch):
    with signed_in() as other:
        [others_file] = store.glob("*.json")
        with signed_in() as url:
            [file] = set(store.glob("*.json")) - {others_file}

            order(url, "revoke")
            revoked = ask("record", CASSETTE, "--url", url, status=2)
            assert "expired or was revoked" in revoked
            assert "has expired; sign in again" in mcpreel("login", "--list").stdout
            follow(revoked)

            file.write_text(file.read_text()[:-20])
            damaged = ask("proxy", "--url", url, status=2)
            assert f"{file} is damaged" in damaged
            listed = mcpreel("login", "--list", status=2)
            assert (other in listed.stdout, str(file) in listed.stderr) == (True, True)
            follow(damaged)

            monkeypatch.setenv("BROWSER", f"{BROWSER} state=forged")
            assert "wrong `state`" in mcpreel("login", url, status=2).stderr
            monkeypatch.setenv("BROWSER", BROWSER)
            order(url, "refuse")
            assert "consent was refused (access_denied: The user said no)" in mcpreel("login", url, status=2).stderr
            assert "12 coins" in ask("proxy", "--url", url), "a login that fails leaves the one before it"

            mcpreel("login", "--forget", url)
            assert "needs credentials" in ask("proxy", "--url", url)
            assert "there is no login" in mcpreel("login", "--forget", url, status=2).stderr
        assert "12 coins" in ask("proxy", "--url", other)


CONFORMANCE = [NODE, "--import", HERE / "servers/pin_loopback.mjs", NODE_BIN / "conformance"]


def conformance(folder, *arguments):
    """Runs the suite with mcpreel as the client, and returns the names of the scenarios, which have all passed."""
    client = f"{sys.executable} {HERE / 'clients/signing_in.py'} {MCPREEL}"
    run([*CONFORMANCE, "client", "--command", client, "--timeout", "100000", "-o", folder, *arguments])
    results = list(Path(folder).rglob("checks.json"))
    for path in results:
        statuses = {check["status"] for check in read_json(path)}
        assert "SUCCESS" in statuses and not statuses & {"FAILURE", "WARNING"}, (path, path.read_text())
    return {re.fullmatch(r"(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1] for path in results}


@pytest.mark.parametrize(("revision", "scenarios"), [("2025-03-26", 2), ("2025-11-25", 14), ("2026-07-28", 25)])
def test_every_auth_scenario_of_the_conformance_suite_passes_with_no_warning(revision, scenarios):
    listed = set(re.findall(rf"auth/(\S+) \[.*{revision}", run([*CONFORMANCE, "list", "--client"]).stdout))
    assert len(listed) == scenarios
    suite = "backcompat" if revision == "2025-03-26" else "auth"
    passed = conformance("suite", "--suite", suite, "--spec-version", revision)
    # The newest scenarios are in no suite of their own.
    for name in listed - passed:
        passed |= conformance(name, "--scenario", f"auth/{name}", "--spec-version", revision)
    assert passed == listed


def test_the_conformance_suites_client_credentials_pass():
    assert conformance("results", "--scenario", "auth/client-credentials-basic") == {"client-credentials-basic"}

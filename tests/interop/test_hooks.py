"""`mcpreel run` in projects that have no configuration."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest
from harness import MCPREEL, NODE, NODE_BIN, NODE_MODULES, PYTHON2_BIN, ROOT, run
from project import HEAD, ON_ASYNCIO, PYTEST1, PYTEST2, VITEST, Project, a_test, with_own_tests


@pytest.fixture
def project(tmp_path):
    return with_own_tests(tmp_path)


@pytest.mark.parametrize(("tests", "selection", "count"), [(PYTEST1, [], 22), (PYTEST2, ON_ASYNCIO, 16)])
def test_a_python_project_replays_elsewhere_in_any_order(tmp_path, tests, selection, count):
    project = Project(tmp_path, "python")
    # A path with a space in it is no word for a shell.
    project.edit("tests/test_stdio.py", "{sys.executable} {NOTES}", "{sys.executable} '{NOTES}'")
    output, ids = project.record_and_move([*tests, *selection])
    assert len(ids) == count
    assert "the project's own code" in output
    recorded = project.cassettes()
    for name in ["test_an_installed_server/mcp-server-time", "test_two_starts/notes-2", "test_an_inline_script/inline"]:
        assert f"tests/cassettes/test_stdio/{name}.jsonl" in recorded
    assert not [name for name in recorded if "of_its_own" in name or "other_programs" in name]

    assert "recorded" not in project.run([*tests, *selection], "--strict")
    project.run([*tests, *selection], SHUFFLE="1")
    project.run([*tests, *selection, "-n", "2"], SHUFFLE="2")
    other = PYTEST2 if tests == PYTEST1 else PYTEST1
    project.run([*other, "tests/test_stdio.py", *ON_ASYNCIO])
    for test in ids if tests == PYTEST1 else [test for test in ids if "shared" in test]:
        assert "1 passed" in project.run([*tests, test])
    assert project.cassettes() == recorded


def test_a_vitest_project_replays_elsewhere_in_any_order(tmp_path):
    project = Project(tmp_path, "vitest")
    _, ids = project.record_and_move(["npm", "test"])
    assert len(ids) == 22
    recorded = project.cassettes()
    assert "test/cassettes/shared.test/at-once.shares-c/notes.jsonl" in recorded

    project.run([*VITEST, "--pool=threads", "--maxWorkers=2", "--sequence.shuffle", "--sequence.seed=1"], "--strict")
    project.run([*VITEST, "--no-isolate", "--no-file-parallelism"])
    for test in ids:
        assert "1 passed" in project.run([*VITEST, test.split("::")[0]], "--only", test)
    assert project.cassettes() == recorded


def test_two_branches_that_each_add_a_test_merge(project):
    def git(*words):
        project.shell(["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words])

    def commit():
        project.run(PYTEST2)
        project.take_starts()
        git("add", "--all")
        git("commit", "--message", "Add a test")

    git("init", "--initial-branch", "main")
    commit()
    shared = (project.root / "tests/test_shared.py").read_text()
    added = 'async def test_{0}(call, first):\n    assert await call("get", id=first) == "first"\n\n\n'
    for branch, before in [("left", "async def test_reads"), ("right", "@pytest.mark.parametrize")]:
        git("switch", "--create", branch, "main")
        project.write("tests/test_shared.py", shared.replace(before, added.format(branch) + before))
        commit()
    git("merge", "left", "--message", "Merge")
    assert "7 passed" in project.run(PYTEST2, CI="true")
    assert project.take_starts() == 0


def test_only_what_is_new_or_changed_is_recorded(project):
    project.run(PYTEST2)
    before, _ = project.cassettes(), project.take_starts()
    project.write("tests/test_more.py", HEAD + a_test("new") + a_test("broken") + "    assert False\n")

    output = project.run([*PYTEST2, "-k", "test_new"], status=1, CI="true")
    assert "there is no cassette at tests/cassettes/test_more/test_new/notes.jsonl" in output
    assert project.take_starts() == 0
    project.follow(output)
    assert project.take_starts() == 1

    assert "tests/test_more.py::test_broken: it did not pass" in project.run(PYTEST2, status=1)
    assert project.take_starts() == 1
    assert project.cassettes().keys() - before.keys() == {"tests/cassettes/test_more/test_new/notes.jsonl"}

    (project.root / "tests/test_more.py").unlink()
    assert "mcpreel tidy --prune" in project.run(PYTEST2, "--record", "all")
    assert "removed" in project.shell([MCPREEL, "tidy", "--prune"])
    assert project.cassettes() == before
    assert not (project.root / "tests/cassettes/test_more").exists()

    project.edit("notes.py", '"version": "1"', '"version": "2"')
    assert "notes.py has changed since it was recorded" in project.run(PYTEST2, status=1, CI="true")
    project.run([*PYTEST2, "-k", "test_one"])
    changed = [name for name, text in project.cassettes().items() if text != before[name]]
    assert changed == ["tests/cassettes/test_own/test_one/notes.jsonl"]


def test_a_swallowed_miss_fails_its_test_and_the_suggestion_mends_it(project):
    swallowing = "async def test_fresh():\n    async with connect(stdio()) as call:\n"
    swallowing += "        with contextlib.suppress(Exception):\n            await call('add', text=uuid.uuid4().hex)\n"
    project.write("tests/test_more.py", HEAD + swallowing)
    project.run(PYTEST2)
    output = project.run(PYTEST2, "--junit", "run.xml", status=1)
    assert "FAILED tests/test_more.py::test_fresh" in output and "1 failed, 5 passed" in output
    assert re.search(r'name="test_fresh"[^>]*>\s*<failure', (project.root / "run.xml").read_text())
    project.write("mcpreel.yaml", re.search(r"^servers:\n(  .*\n)+", output, re.MULTILINE)[0])
    report = json.loads(run([MCPREEL, "run", "--json", "--", *PYTEST2], cwd=project.root, env=project.env).stdout)
    assert report["ok"] and len(report["scopes"]) == 8


def test_timeouts_and_echoed_secrets_replay_as_they_were_recorded(project):
    project.write("tests/test_own.py", HEAD + """
async def test_gives_up():
    async with connect(stdio()) as call:
        with pytest.raises(TimeoutError), anyio.fail_after(0.3):
            await call("sleep", seconds=30)
async def test_goes_on():
    async with connect(stdio()) as call:
        with pytest.raises(TimeoutError), anyio.fail_after(0.3):
            await call("sleep", seconds=1.5)
        assert await call("count") == "0"
async def test_secrets(monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", "Zq9xW7vKother")
    async with connect(stdio(env={"API_KEY": "Zq9xW7vKgiven"})) as call:
        assert await call("setting", name="API_KEY") == "Zq9xW7vKgiven"
        await call("add", text=os.environ["OTHER_TOKEN"])
""")
    for tests in [PYTEST1, PYTEST2]:
        project.run([*tests, "tests/test_own.py"], "--record", "all")
        assert "Zq9xW7vK" not in str(project.cassettes())
        project.run([*tests, "tests/test_own.py"], CI="true")


def test_a_cassette_is_out_of_date_when_what_the_test_gives_its_server_changes(project):
    project.write("tests/test_own.py", HEAD + """
async def test_flavours():
    for flavour in ["mint", "lime"]:
        async with connect(stdio(env={"FLAVOUR": flavour, "RUN": uuid.uuid4().hex})) as call:
            assert await call("flavour") == flavour
async def test_script(tmp_path):
    (tmp_path / "own.py").write_text(os.environ["NOTES_SOURCE"] + f"{str(tmp_path)!r}, 'first'")
    assert await round_trip(stdio(str(tmp_path / "own.py")), "a")
""")
    project.run(PYTEST2)
    project.edit("tests/test_own.py", '"mint", "lime"', '"lime", "mint"')
    project.run(PYTEST2, CI="true")
    project.edit("tests/test_own.py", "lime", "plum")
    project.edit("tests/test_own.py", "first", "second")
    output = project.run(PYTEST2, status=1, CI="true")
    assert "FLAVOUR has changed since" in output and "TMP/own.py has changed since" in output
    project.run(PYTEST2)

    project.edit("tests/test_shared.py", 'text="first"', 'text="changed"')
    output = project.run([*PYTEST2, "tests/test_shared.py"], "--record", "new", status=1)
    assert "'changed' == 'first'" in project.follow(output, status=1)


def test_under_jest_each_test_has_its_own_answers(tmp_path):
    project = Project(tmp_path, "vitest")
    project.write("own.spec.cjs", """
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const client = new Client({ name: "test", version: "1" });
const call = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text;
let first;
beforeAll(async () => {
  await client.connect(new StdioClientTransport({ command: "python3", args: ["notes.py"] }));
  first = await call("add", { text: "first" });
});
afterAll(() => client.close());
describe.each(["a", "b"])("%s", (text) => {
  test("reads", async () => {
    await call("add", { text: process.env.TEXT ?? text }).catch(() => {});
    expect(await call("get", { id: first })).toBe("first");
  });
});
""")
    jest = [NODE_BIN / "jest", "--no-watchman", "--testMatch", "**/*.spec.cjs"]
    project.run([*jest, "-t", "b reads"])
    project.run(jest)
    assert project.cassettes().keys() == {f"cassettes/own.spec/{at}notes.jsonl" for at in ["", "a.reads/", "b.reads/"]}
    project.run([*jest, "-t", "b reads"], "--strict", CI="true")
    assert "2 failed" in project.run(jest, status=1, CI="true", TEXT="other")


def test_a_live_server_has_no_cassette_and_still_gets_faults(project):
    assert "live in" in project.run(PYTEST2, "--live", "not*", CI="true")
    output = project.run([*PYTEST2, "-k", "test_one"], "--live", "notes", "--fault", "error,tool=get", status=1)
    assert "1 fault" in output
    assert project.cassettes() == {}


def test_stubs_of_the_settings_and_of_a_marker(project):
    stubbed = "@pytest.mark.mcpreel(stub={'tool': 'get', 'text': 'marked'})\n"
    stubbed += "async def test_marked():\n    assert await round_trip(stdio(), 'a') == 'marked'\n"
    stubbed += "async def test_set():\n    async with connect(stdio()) as call:\n"
    project.write("tests/test_more.py", HEAD + stubbed + "        assert await call('flavour', a=1) == 'mint'\n")
    project.write("mcpreel.yaml", "stub:\n  - {tool: flavour, arguments: {a: 1}, text: mint}\n")
    assert "2 stubbed calls" in project.run(PYTEST2)
    project.run([*PYTEST2, "-k", "test_one"], CI="true")

    project.edit("tests/test_more.py", "'text': 'marked'", "'json': {}")
    project.edit("tests/test_more.py", "assert await call('flavour', a=1) == 'mint'", "pass")
    output = project.run(PYTEST2, status=1, CI="true")
    assert "ERROR tests/test_more.py::test_marked" in output and "the server sent plain text" in output
    assert "flavour (mcpreel.yaml, line 2) was never used" in output
    project.edit("mcpreel.yaml", "flavour", "flavor")
    assert "passed" not in project.run(PYTEST2, status=2)


def test_verify_reports_drift_and_writes_nothing(project):
    project.run(PYTEST2)
    before = project.cassettes()
    assert "compared 7 cassettes" in project.run(PYTEST2, "--verify", CI="true")
    project.edit("notes.py", '"FLAVOUR", "plain"', '"FLAVOUR", "mint"')
    output = project.run(PYTEST2, "--verify", "--report", "report.json", status=1)
    assert "5 passed" in output and '"mint"' in output
    drift = json.loads((project.root / "report.json").read_text())["drift"]
    assert [each["test"] for each in drift if each["changes"]] == ["tests/test_shared.py::fixture::call"]
    assert project.cassettes() == before


def test_a_cell_of_a_sweep_runs_only_the_tests_that_make_its_call(project):
    (project.root / "tests/test_shared.py").unlink()
    project.run(PYTEST2)
    project.shell([MCPREEL, "sweep", "--fault", "error", "--report", "sweep.json", "--", *PYTEST2])
    cells = json.loads((project.root / "sweep.json").read_text())["cells"]
    (cell,) = [cell for cell in cells if cell["call"] == 'add {"text":"two"}']
    assert cell["status"] == "failed"
    assert "1 failed, 1 deselected" in (project.root / cell["output"]).read_text()
    assert "FAILED tests/test_own.py::test_two" in project.shell(["sh", "-c", cell["command"]], status=1)


def test_the_readers_take_a_tree_of_cassettes(project):
    project.run(PYTEST2, "--cassettes", "cassettes")
    assert "cassettes/test_own/test_one/notes.jsonl" in project.cassettes()
    assert project.shell([MCPREEL, "check", "cassettes"]).count(".jsonl") == 7
    shutil.copy(project.root / "cassettes/test_own/test_one/notes.jsonl", project.root / "cassettes")
    assert '"two"' not in project.shell([MCPREEL, "show", "cassettes"])
    assert '"two"' in project.shell([MCPREEL, "show", "cassettes", "--recursive"])


def test_a_configuration_adds_names_and_stand_ins(project):
    entry = {"command": "python3", "args": ["notes.py"]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"diary": entry}}))
    line = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count"}}'
    script = "import subprocess\ndef test_shell():\n"
    script += f"    subprocess.run(r'''echo '{line}' | python3 notes.py''', shell=True)"
    project.write("tests/test_own.py", script)
    project.run([*PYTEST2, "tests/test_own.py"], "--config", ".mcp.json", "--scope", "test")
    assert list(project.cassettes()) == ["tests/cassettes/test_own/test_shell/diary.jsonl"]


def test_one_scope_for_the_suite_leaves_a_closed_port_alone(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"
        down = f"def test_down():\n    pytest.raises(httpx.ConnectError, httpx.post, {url!r}, json=LIST)\n"
        head = "import httpx, pytest\nLIST = {'jsonrpc': '2.0', 'id': 1, 'method': 'tools/list'}\n"
        project.write("tests/test_down.py", head + down)
        project.run(PYTEST1, "--scope", "suite")
        assert list(project.cassettes()) == ["cassettes/notes.jsonl"]
        project.take_starts()
        assert "replayed in the suite" in project.run(PYTEST1, "--scope", "suite", "--strict", CI="true")
    assert project.take_starts() == 0


def test_other_runners_have_a_scope_for_a_file_a_name_or_the_suite(tmp_path):
    project = Project(tmp_path, "vitest")
    shutil.rmtree(project.root / "test")
    body = 'import test from "node:test";\nimport { roundTrip, stdio } from "../client.mjs";\n'
    for name in ["a", "b"]:
        project.write(f"test/{name}.test.mjs", f'{body}test("{name}", () => roundTrip(stdio(), "{name}"));')
    jest = "const { execSync } = require('child_process');\ntest('c', () => void execSync('node client.mjs c'));"
    project.write("test/c.spec.cjs", jest)
    commands = [
        ["node", "--test", "test/a.test.mjs", "test/b.test.mjs"],
        [NODE_BIN / "jest", "--no-watchman", "--testMatch", "**/*.spec.cjs"],
        ["sh", "-c", "MCPREEL_TEST=first node client.mjs one && node client.mjs two"],
    ]
    for command in commands:
        project.run(command)
    places = [*(f"test/cassettes/{name}" for name in ["a.test", "b.test", "c.spec/c"]), "cassettes/first", "cassettes"]
    assert project.cassettes().keys() == {f"{place}/notes.jsonl" for place in places}
    assert project.take_starts() == 5
    for command in commands:
        project.run(command, CI="true")
    assert project.take_starts() == 0


def test_a_hook_that_fails_says_so_and_fails_the_run(tmp_path):
    project = Project(tmp_path)
    project.write("httpcore.py", "")
    output = project.run([PYTHON2_BIN / "python", "-c", "import httpcore"], status=1)
    assert "a hook failed: cannot patch httpcore" in output
    assert not list(Path(project.root).glob("cassettes"))


def test_the_node_hook_knows_the_words_that_cross_spawn_gives_to_a_shell_on_windows():
    script = """
        const [crossSpawn, hook, command, ...args] = process.argv.slice(1);
        Object.defineProperty(process, "platform", { value: "win32" });
        const { asAsked, patchCrossSpawn } = require(hook);
        patchCrossSpawn();
        const parsed = require(crossSpawn)._parse(command, args);
        console.log(JSON.stringify([parsed.command, asAsked([parsed.command, ...parsed.args]), asAsked(["other"])]));
    """
    words = ["no-such-launcher", "-y", 'say "hi" & 100%']
    files = [NODE_MODULES / "cross-spawn", ROOT / "harness/src/hooks/node/windows.cjs"]
    assert json.loads(run([NODE, "-e", script, *files, *words]).stdout) == ["cmd.exe", words, ["other"]]

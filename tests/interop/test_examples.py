"""The projects under examples/, used as their READMEs say."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BIN, NODE, NODE_BIN, NODE_MODULES, PYTHON1_BIN, PYTHON2_BIN, ROOT, events, mcpreel, read_json, run

PYTEST = [PYTHON2_BIN / "pytest", "-q"]
SYSTEM = ["/usr/bin", "/bin"]


def path(*folders, **more):
    return os.environ | {"PATH": os.pathsep.join(map(str, [*folders, *SYSTEM])), **more}


def copy(example):
    shutil.copytree(ROOT / "examples" / example, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))


def script(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


def replays(*tests, env):
    """Runs the tests as CI would, and returns how many tool calls each server was reached with."""
    mcpreel("run", "--report", "report.json", "--", *tests, env=env | {"CI": "true"})
    servers = read_json("report.json")["servers"]
    return {name: sum(call["tool"] is not None for call in verdict["calls"]) for name, verdict in servers.items()}


PLANNER_CALLS = {"files": 3, "time": 3, "memory": 5}


def test_the_python_suite_is_recorded_and_then_replayed_without_its_servers():
    copy("python-suite")
    shutil.rmtree("tests/cassettes")
    assert "mcpreel" not in Path("planner.py").read_text() + Path("tests/test_planner.py").read_text()
    mcpreel("run", "--strict", "--", *PYTEST, env=path(PYTHON1_BIN, NODE_BIN, NODE.parent))
    assert sum("mcpreel" in event for event in events("tests/cassettes/memory.jsonl")) == 5

    for server in ("mcp-server-filesystem", "mcp-server-memory", "python3 -m mcp_server_time"):
        assert run(["sh", "-c", server], env=path(), status=None).returncode != 0
    assert replays(*PYTEST, env=path()) == PLANNER_CALLS


def test_a_miss_that_the_wrapper_swallows_fails_the_run():
    copy("python-suite")
    tests = Path("tests/test_planner.py")
    tests.write_text(tests.read_text().replace("kickoff", "launch"))
    done = mcpreel("run", "--", *PYTEST, env=path(), status=1)
    assert "3 passed" in done.stdout
    assert 'received "launch"' in done.stderr


def test_the_stubs_replay_without_the_server_and_one_with_a_wrong_field_fails():
    copy("stubs")
    assert "2 stubbed calls" in mcpreel("run", "--strict", "--", *PYTEST, env=path(CI="true")).stderr
    for name in ["opening.py", "test_opening.py"]:
        Path(name).write_text(Path(name).read_text().replace("day_of_week", "weekday"))
    tests = ["--", *PYTEST, "-k", "other_days"]
    for flags, env in [([], path()), (["--record", "all"], path(PYTHON1_BIN))]:
        done = mcpreel("run", *flags, *tests, env=env, status=1)
        assert "weekday: the server never sent this field; it has datetime, day_of_week" in done.stdout + done.stderr


def test_the_python_suite_in_parallel():
    copy("python-suite")
    assert replays(*PYTEST, "-n", "2", env=path()) == PLANNER_CALLS


def test_the_python_suite_under_uv_run():
    copy("python-suite")
    env = path(VIRTUAL_ENV=str(PYTHON2_BIN.parent), UV_CACHE_DIR="cache", UV_OFFLINE="1")
    uv = [PYTHON2_BIN / "uv", "run", "--no-project"]
    # uv puts the environment's own python3 in front of the stand-in.
    assert run([*uv, "sh", "-c", "command -v python3"], env=env).stdout.strip() == str(PYTHON2_BIN / "python3")
    assert replays(*uv, "pytest", env=env) == PLANNER_CALLS


def test_the_python_suite_under_a_shim_like_pyenvs():
    copy("python-suite")
    script("shims/python3", f'PATH="{PYTHON2_BIN}:$PATH" exec "{PYTHON2_BIN}/python3" "$@"')
    assert replays("python3", "-m", "pytest", env=path(Path("shims").resolve())) == PLANNER_CALLS


def test_python_keeps_its_environment_and_its_own_sitecustomize():
    copy("python-suite")
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("MINE = True\n")
    program = "import sitecustomize, sys; print(sitecustomize.MINE, sys.prefix)"
    done = mcpreel("run", "--", "python3", "-c", program, env=path(PYTHON2_BIN, PYTHONPATH="site"), status=1)
    assert done.stdout.split() == ["True", sys.prefix]
    assert "no server was reached" in done.stderr


def test_the_node_suite_under_npm_test():
    copy("node-suite")
    Path("node_modules/.bin").mkdir(parents=True)
    Path("node_modules/@modelcontextprotocol").symlink_to(NODE_MODULES / "@modelcontextprotocol")
    env = path(NODE.parent, Path(shutil.which("npm")).parent, NODE_OPTIONS="--no-deprecation")
    assert replays("npm", "test", env=env) == {"memory": 6}

    # npm puts the server that is installed here in front of the stand-in.
    server = "node_modules/.bin/mcp-server-memory"
    script(server, f'exec node "{NODE_BIN}/mcp-server-memory"')
    shutil.rmtree("test/cassettes")
    mcpreel("run", "--", "npm", "test", env=env)
    script(server, "exit 1")
    assert replays("npm", "test", env=env) == {"memory": 6}


def test_the_resilient_wrapper_survives_each_fault():
    copy("resilient-wrapper")
    assert "9 passed" in run([*PYTEST, "tests/test_faults.py"], env=path(BIN)).stdout


def test_the_resilient_wrappers_cassettes_can_be_recorded_again():
    copy("resilient-wrapper")
    shutil.rmtree("tests/cassettes")
    run([*PYTEST, "tests/record_day.py"], env=path(BIN))
    mcpreel("run", "--", *PYTEST, "tests/test_worker.py", env=path(BIN))
    assert replays(*PYTEST, "tests/test_worker.py", env=path()) == {"queue": 3}
    run([*PYTEST, "tests/test_faults.py", "-k", "ten_calls or crash or unknown"], env=path(BIN))


@pytest.fixture
def sweep():
    copy("resilient-wrapper")

    def sweep(tests, *flags, status):
        done = mcpreel("sweep", "--json", *flags, "--", *PYTEST, tests, env=path(), status=status, timeout=900)
        return json.loads(done.stdout)["cells"]

    return sweep


def test_sweep_passes_the_resilient_wrapper(sweep):
    cells = sweep("tests/test_worker.py", "--require", "pass", "--jobs", "2", status=0)
    assert {cell["status"] for cell in cells} == {"passed"}
    assert {cell["tool"] for cell in cells if cell["fault"] == "hang"} >= {"enqueue", "claim", "status"}


def test_sweep_finds_the_hang_in_a_wrapper_without_a_timeout(sweep):
    cells = sweep("tests/without_timeout.py", "--fault", "hang", "--timeout", "20s", "--jobs", "4", status=1)
    assert {cell["status"] for cell in cells} == {"hung"}

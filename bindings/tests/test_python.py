import json
import re
import subprocess
import sys
from pathlib import Path

import pytest


def outcomes(output):
    return sorted(re.findall(r"^(PASSED|FAILED|ERROR) \S+::(\w+)", output, re.MULTILINE))


def test_the_first_test_records_and_then_replays_without_the_server(project):
    project.write_first_test("python.md", "python", "test_clock.py")
    assert "the record mode is none" in project.run("pytest", status=1, CI="true")
    assert ".jsonl was written" in project.run("pytest")
    cassettes = project.cassettes()
    assert [name.startswith("test_clock/test_time") for name in cassettes] == [True]
    project.uninstall_servers()
    assert "1 passed" in project.run("pytest", CI="true")
    assert project.cassettes() == cassettes


def test_transports_options_faults_and_fleets_under_xdist(project):
    project.copy("python")
    assert project.run("pytest", "test_passing.py", "-n", "2", "--strict-markers").count("was written") == 11
    assert all(name.endswith(".far.jsonl") for name, text in project.cassettes().items() if "horse" in text)
    project.uninstall_servers()
    assert "10 passed" in project.run("pytest", "test_passing.py", "--mcp-record", "none")
    project.write("test_passing.py", (project.root / "test_passing.py").read_text().replace('"steps": 9', '"step": 9'))
    assert "did you mean `steps`?" in project.run("pytest", "test_passing.py", "-k", "stubs", status=1)


def test_a_miss_fails_its_own_test_and_a_failure_keeps_the_cassette(project):
    project.copy("python")
    project.run("pytest", "test_changing.py")
    good = project.cassettes()

    output = project.run("pytest", "test_changing.py", "-rA", "--show-capture=no", status=1, TITLE="changed")
    assert outcomes(output) == [
        ("ERROR", "test_misses_at_teardown"),
        ("FAILED", "test_raises"),
        ("FAILED", "test_swallows"),
        ("PASSED", "test_innocent"),
        ("PASSED", "test_misses_at_teardown"),
    ]
    for words in ["$.params.arguments.title", '"recorded"', '"changed"', "MCPREEL_RECORD=all"]:
        assert words in output

    output = project.run("pytest", "test_changing.py", "--mcp-record", "all", status=1, TITLE="changed", FAIL="")
    assert output.split(" mcpreel recordings =")[1].count("the test did not pass") == 3
    assert {name: text for name, text in project.cassettes().items() if name.endswith(".jsonl")} == good

    project.run("pytest", "test_changing.py", "--mcp-record", "all", TITLE="changed", MCPREEL_RECORD="none")
    assert project.cassettes().keys() == good.keys()
    assert sum('"changed"' in text for text in project.cassettes().values()) == 3


def test_one_setting_does_what_run_does(project):
    project.copy("python")
    project.write("pytest.ini", "[pytest]\nmcpreel = true\ntestpaths = test_own_servers.py\n")
    assert "wrote 2 cassettes" in project.run("pytest")
    cassettes = project.cassettes()
    project.uninstall_servers()
    assert "replayed in 2 tests" in project.run("pytest", "-n", "2", CI="true")
    assert "replayed in 2 tests" in project.run("mcpreel", "run", "--", "pytest", CI="true")
    output = project.run("pytest", "-rA", status=1, TITLE="Asia/Tokyo")
    assert outcomes(output) == [("FAILED", "test_swallows"), ("PASSED", "test_faults")]
    assert project.cassettes() == cassettes


def test_a_sweep_reaches_the_fixtures(project):
    project.copy("python")
    tests = ["--", "pytest", "test_changing.py", "-k", "raises or innocent"]
    project.run("mcpreel", "run", *tests)
    project.run("mcpreel", "sweep", "--fault", "error", "--report", "sweep.json", *tests)
    cells = json.loads((project.root / "sweep.json").read_text())["cells"]
    (cell,) = [cell for cell in cells if cell["call"] == 'enqueue {"title":"the same"}']
    assert outcomes((project.root / cell["output"]).read_text()) == [("FAILED", "test_innocent")]


def test_a_fault_counts_in_whichever_fixture_of_a_scope_it_fires(project):
    project.copy("python")
    tests = ["--", "pytest", "test_changing.py", "-k", "raises or innocent"]
    project.run("mcpreel", "run", *tests)
    in_the_first = "delay=1ms,when=$.params.arguments[?@=='recorded']"
    assert "never fired" not in project.run("mcpreel", "run", "--scope", "suite", "--fault", in_the_first, *tests)


def pytest_with(project, pins):
    """The command for these versions, without the other plugins, which need newer ones."""
    if pins:
        install = [project.tools / "uv/bin/uv", "pip", "install", "--quiet", "--python", sys.executable]
        subprocess.run([*install, "--target", project.root / "old", *pins.split()], check=True)
    environment = ["env", "PYTHONPATH=old", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
    return [*environment, "python", "-m", "pytest", "-p", "mcpreel", "--assert=plain", "--strict-markers", "-rA"]


@pytest.mark.parametrize("pins", ["", "pytest==7.0.1 pluggy==1.2.0"])
def test_expected_failures_and_a_markers_faults(project, pins):
    project.copy("python")
    output = project.run(*pytest_with(project, pins), "test_marked.py", status=1)
    assert outcomes(output) == [("FAILED", "test_strict"), ("FAILED", "test_typo"), ("PASSED", "test_two")]
    assert "the fault `hang,server=c` selects no server of this test" in output
    kept = sorted(Path(name).stem for name in project.cassettes() if name.endswith(".jsonl"))
    assert kept == ["test_expected", "test_two.a", "test_two.b"]


@pytest.mark.parametrize("pins", ["pytest==6.2.5", "pytest==7.2.2 pluggy==1.0.0"])
def test_an_older_pytest_refuses_only_the_fixture(project, pins):
    project.write("test_old.py", "def test_plain(): pass\ndef test_reel(mcpreel): pass\n")
    output = project.run(*pytest_with(project, pins), "test_old.py", status=1)
    assert outcomes(output) == [("ERROR", "test_reel"), ("PASSED", "test_plain")]
    assert "needs pytest 7 and pluggy 1.2" in output


def test_the_context_manager_needs_no_pytest_and_takes_the_older_sdk(project):
    project.copy("python")
    (wheel,) = (Path(sys.prefix).parent / "dist").glob("*.whl")
    python = project.tools / "python1/bin/python"
    project.run(project.tools / "uv/bin/uv", "pip", "install", "--python", python, "--target", "site", wheel)

    def script(*arguments, **env):
        return project.run(python, "script.py", *arguments, PYTHONPATH="site", **env)

    assert "time.jsonl was not written" in script("UTC", "fail", status=1)
    assert "time.jsonl was written" in script("UTC")
    project.uninstall_servers()
    assert script("UTC") == "get_current_time\n"
    assert re.search(r"Failure: .*Asia/Tokyo", script("Asia/Tokyo", status=1), re.DOTALL)


def test_the_types_reach_a_user(project):
    source = "import mcpreel\ndef test(reels: mcpreel.Reels) -> str:\n    return reels.server({}).stdio.command\n"
    mypy = [project.tools / "python2/bin/mypy", "--strict", "--python-executable", sys.executable, "typed.py"]
    project.write("typed.py", source.format("fault='hang'") + source.format("faults='hang'").replace("test", "other"))
    output = project.run(*mypy, status=1)
    assert 'typed.py:6: error: Unexpected keyword argument "faults"' in output
    assert "Found 1 error" in output


def test_the_command_is_installed(project):
    assert "answers are the same" in project.run("mcpreel", "demo")
    assert "no cassette" in project.run("python", "-m", "mcpreel", "show", "absent.jsonl", status=2)


def test_the_released_api_is_still_there(project):
    import mcpreel

    released = {
        "": "Call Error Failure Fleet Options Reel Reels fleet server",
        "Options": "record fault seed ignore bind var reuse strict pace redact keep",
        "Call": "method tool params time_ms",
        "Reel": "command url cassette stdio calls report",
        "Fleet": "config keys items",
        "Reels": "server fleet",
    }
    for name, members in released.items():
        owner = getattr(mcpreel, name, mcpreel)
        assert set(members.split()) <= {*dir(owner), *getattr(owner, "__annotations__", [])}, name
    assert "--mcp-record" in project.run("pytest", "--help")

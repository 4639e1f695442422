import json
import os
import re
from pathlib import Path

import pytest

INSTALLED = Path(os.environ["MCPREEL_NODE_PROJECT"])
VITEST = ["vitest", "run", "--reporter=tap-flat", "--testTimeout=120000"]
RUNNERS = {"vitest": [*VITEST, "vitest.test.ts"], "node": ["node", "--test", "--test-reporter=tap", "node.test.ts"]}


@pytest.fixture
def project(project):
    """The installed package lies in the project, and the SDK and the runners in a folder above."""
    project.write("package.json", '{"type": "module"}')
    (project.root / "node_modules").mkdir()
    for name in ["mcpreel", ".bin"]:
        (project.root / "node_modules" / name).symlink_to(INSTALLED / "node_modules" / name)
    for name in ["vitest", "tsc"]:
        (project.root / name).symlink_to(project.tools / "node/node_modules/.bin" / name)
    project.path[1:2] = [project.root / "node_modules/.bin", project.root]
    return project


def test_the_first_test_records_and_then_replays_without_the_server(project):
    project.write_first_test("node.md", "ts", "echo.test.ts")
    assert "the record mode is none" in project.run(*VITEST, status=1, CI="true")
    project.run(*VITEST)
    cassettes = project.cassettes()
    assert list(cassettes) == ["echo.test/echoes.jsonl"]
    project.uninstall_servers()
    project.run(*VITEST, CI="true")
    assert project.cassettes() == cassettes


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_runner_records_replays_and_fails_the_test_that_missed(project, runner):
    def failed(**env):
        output = project.run(*RUNNERS[runner], status=1, **env)
        return sorted(set(re.findall(r"not ok \d+ - (?:.* > )?(\w+)", output)) - {"queue"}), output

    project.copy("node")
    project.run(*RUNNERS[runner])
    good = project.cassettes()
    assert len(good) == 8
    assert {f"{runner}.test/queue.serves-a-URL.jsonl", f"{runner}.test/queue.serves-a-fleet/time.jsonl"} < good.keys()

    assert failed(MCPREEL_RECORD="all", TITLE="changed", FAIL="1")[0] == ["cleans", "swallows", "throws"]
    for name in [f"{runner}.test/queue.{title}.jsonl" for title in ["cleans-up", "swallows", "throws"]]:
        assert project.cassettes()[name] == good[name]
        assert f"{name}.failed.staging" in project.cassettes()

    project.uninstall_servers()
    names, output = failed(CI="true", TITLE="changed")
    assert names == ["swallows", "throws"]
    assert "MCPREEL_RECORD=all" in output


def test_one_setup_file_does_what_run_does(project):
    project.copy("node")
    project.write("vitest.config.js", 'export default { test: { setupFiles: ["mcpreel/vitest"] } };')
    tests = [*VITEST, "own-servers"]
    assert "wrote 2 cassettes" in project.run(*tests)
    cassettes = project.cassettes()
    project.uninstall_servers()
    assert "replayed in 2 tests" in project.run(*tests, "--pool=threads", CI="true")
    assert "replayed in 2 tests" in project.run("mcpreel", "run", "--", *tests, CI="true")
    assert re.findall(r"not ok \d+ - .* > (\w+)", project.run(*tests, status=1, TITLE="Asia/Tokyo")) == ["swallows"]
    assert project.cassettes() == cassettes


def test_only_a_test_that_fails_as_expected_keeps_its_recording(project):
    project.copy("node")
    project.run(*VITEST, "fails.test.ts", status=1)
    assert sorted(project.cassettes()) == ["fails.test/fails.jsonl", "fails.test/passes.jsonl.failed.staging"]


def test_the_types_reach_a_user(project):
    project.copy("node")
    project.write_first_test("node.md", "ts", "echo.test.ts")
    options = {"strict": True, "module": "nodenext", "types": ["node"], "skipLibCheck": True, "noEmit": True}
    project.write("tsconfig.json", json.dumps({"compilerOptions": {**options, "allowImportingTsExtensions": True}}))
    project.run("tsc")


def test_the_command_is_installed_and_nothing_runs_at_install_time(project):
    assert "answers are the same" in project.run("mcpreel", "demo")
    assert "no cassette" in project.run("mcpreel", "show", "absent.jsonl", status=2)
    manifests = [json.loads(path.read_text()) for path in INSTALLED.glob("node_modules/*/package.json")]
    assert [manifest.get("scripts") for manifest in manifests] == [None, None]

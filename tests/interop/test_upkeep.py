"""What `mcpreel run` keeps, replaces and advises while a project changes."""

import os

import pytest
from harness import MCPREEL
from project import HEAD, PYTEST2, Project, with_own_tests


@pytest.fixture
def project(tmp_path):
    return with_own_tests(tmp_path)


def test_calls_at_import_are_kept_only_if_the_tests_could_be_loaded(project):
    at_import = "assert anyio.run(round_trip, stdio(), os.environ['TEXT']) == 'good'\n"
    project.write("tests/test_own.py", HEAD + at_import + "def test_fails():\n    assert False\n")
    project.run([*PYTEST2, "tests/test_own.py"], status=1, TEXT="good")
    good = project.cassettes()
    assert list(good) == ["cassettes/notes.jsonl"]
    project.run([*PYTEST2, "tests/test_own.py"], "--record", "all", status=2, TEXT="bad")
    assert project.cassettes() == good


def test_a_named_cassette_is_not_stale_for_another_runner(project):
    project.write("mcpreel.yaml", "cassettes: cassettes\n")
    project.run(["env", "MCPREEL_TEST=orders::creates", "python", "client.py", "a"])
    (named,) = project.cassettes()
    assert "--prune" not in project.run(PYTEST2)
    project.shell([MCPREEL, "tidy", "--prune"])
    assert named in project.cassettes()


def test_a_second_server_keeps_its_cassette_when_the_first_is_pruned(project):
    test = "async def test_both():\n    for flavour in {}:\n"
    test += "        assert await round_trip(stdio(env={{'FLAVOUR': flavour}}), 'a')\n"
    tests = [*PYTEST2, "tests/test_own.py"]
    for flavours in [["mint", "lime"], ["lime"]]:
        project.write("tests/test_own.py", HEAD + test.format(flavours))
        project.run(tests)
    project.shell([MCPREEL, "tidy", "--prune"])
    assert list(project.cassettes()) == ["tests/cassettes/test_own/test_both/notes-2.jsonl"]
    project.run(tests, CI="true")


def test_the_advised_command_keeps_the_users_words(project):
    output = project.run(["env", "MODE=readonly", *PYTEST2, "-k", "test_one"], status=1, CI="true")
    assert "env MODE=readonly" in output
    assert "wrote 1 cassette" in project.follow(output)


def test_verify_shows_no_secret_that_was_recognised_late(project):
    project.write("tests/test_own.py", HEAD + """
async def test_late():
    async with connect(stdio()) as call:
        word = "Zq9xW7vK" + uuid.uuid4().hex
        await call("get", id=await call("add", text="ready with " + word))
        await call("add", text='{"password": "%s"}' % word)
""")
    tests = [*PYTEST2, "tests/test_own.py"]
    project.run(tests)
    output = project.run(tests, "--verify", "--report", "report.json")
    assert "Zq9xW7vK" not in output + (project.root / "report.json").read_text()
    assert "mcpreel tidy" not in output


def test_a_folder_that_cannot_be_read_does_not_hide_the_cassettes(project):
    project.run(PYTEST2)
    # No permission stops root, and a path that is too long stops everyone.
    folder = os.open(project.root, os.O_RDONLY)
    for _ in range(20):
        os.mkdir("d" * 250, dir_fd=folder)
        outer, folder = folder, os.open("d" * 250, os.O_RDONLY, dir_fd=folder)
        os.close(outer)
    os.close(folder)
    project.write("mcpreel.yaml", "stub: [{tool: flavor, text: mint}]\n")
    assert "flavour" in project.run([*PYTEST2, "tests"], status=2)


def test_a_url_that_is_none_fails_as_it_would_without_us(tmp_path):
    opening = "JSON.stringify({jsonrpc: '2.0', id: 1, method: 'initialize', params: {}})"
    script = f"fetch('/', {{method: 'POST', body: {opening}}}).catch((error) => console.log(error.message))"
    output = Project(tmp_path).run(["node", "-e", script], status=1)
    assert "Failed to parse URL" in output and "panicked" not in output

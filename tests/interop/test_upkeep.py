"""What `mcpreel run` keeps, replaces and advises while a project changes."""

import os
import shutil

import pytest
from harness import MCPREEL
from project import HEAD, PYTEST2, VITEST, Project, with_own_tests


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
    (project.root / "tests/test_shared.py").write_text("def test_loads():\n    pass\n")
    project.run([*PYTEST2, "-n", "1"], "--record", "all", status=1, TEXT="bad")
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


def test_a_variable_that_is_added_or_has_digits_makes_a_cassette_out_of_date(project):
    test = "async def test_given():\n    assert await round_trip(stdio(env={}), 'a')\n"
    tests = [*PYTEST2, "tests/test_own.py"]
    recorded = {"REGION": "eu-west-1", "LIMIT": "1000", "PORT": "4000"}
    project.write("tests/test_own.py", HEAD + test.format(recorded))
    project.run(tests)
    for name, value in [("MODE", "readonly"), ("REGION", "eu-west-2"), ("LIMIT", "2000")]:
        project.write("tests/test_own.py", HEAD + test.format({**recorded, name: value}))
        assert f"{name} has changed" in project.run(tests, status=1, CI="true")
    project.write("tests/test_own.py", HEAD + test.format({**recorded, "PORT": "5000"}))
    project.run(tests, CI="true")


def test_a_fixture_whose_tests_all_fail_keeps_its_cassette(project):
    project.write("tests/test_own.py", HEAD + """
@pytest.fixture(scope="module")
def text():
    return anyio.run(round_trip, stdio(), os.environ["TEXT"])
def test_uses(text):
    assert text == "good"
""")
    project.run([*PYTEST2, "tests/test_own.py"], TEXT="good")
    good = project.cassettes()
    project.run([*PYTEST2, "tests/test_own.py"], "--record", "all", status=1, TEXT="bad")
    assert good and project.cassettes() == good


def test_a_skip_is_recorded_but_replaces_nothing(project):
    project.write("tests/test_own.py", HEAD + """
def answer():
    if anyio.run(round_trip, stdio(), os.environ["TEXT"]) != "on":
        pytest.skip()
@pytest.fixture(scope="module")
def feature():
    answer()
def test_in_a_fixture(feature):
    pass
def test_by_itself():
    answer()
""")
    tests = [*PYTEST2, "tests/test_own.py"]
    project.run(tests, TEXT="off")
    assert "2 skipped" in project.run(tests, TEXT="off", CI="true")
    assert "2 passed" in project.run(tests, "--record", "all", TEXT="on")
    good = project.cassettes()
    assert "it was skipped" in project.run(tests, "--record", "all", TEXT="off")
    assert project.cassettes() == good


def test_a_secret_in_a_tests_id_is_in_no_name_and_costs_no_cassette(project):
    token = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"
    given = [token, token[:-1] + "q", "https://a.example/?token=abcdef123456"]
    test = f"@pytest.mark.parametrize('given', {given})\nasync def test_given(given):\n"
    test += "    assert await round_trip(stdio(), 'a')\ndef test_other(): pass\n"
    project.write("tests/test_own.py", HEAD + test)
    tests = [*PYTEST2, "tests/test_own.py", "--tb=no", "-rN"]
    assert "wrote 1 cassette" in project.follow(project.run(tests, status=1, CI="true"))
    output = project.run(tests, "--report", "report.json", "--only", "./tests/test_own.py::test_given")
    assert len(project.cassettes()) == 3
    assert token[:12] not in output + str(project.cassettes()) + (project.root / "report.json").read_text()
    assert "--prune" not in project.run([*tests, "-k", "other"])


def test_nothing_is_stale_when_tests_fail_to_load(project):
    test = "class TestIt:\n    @pytest.mark.parametrize('x', [1])\n    async def test_it(self, x):\n"
    project.write("tests/test_own.py", HEAD + test + "        await round_trip(stdio(), 'a')\ndef test_other(): pass\n")
    project.run([*PYTEST2, "tests/test_own.py"])
    project.edit("tests/test_own.py", "'x'", "'y'")
    assert "--prune" not in project.run([*PYTEST2, "tests/test_own.py"], status=2)


def test_each_vitest_project_has_its_own_cassettes_and_a_skip_replays(tmp_path):
    project = Project(tmp_path, "vitest")
    for own in [project.root / "test", *project.root.glob("vitest.config.*")]:
        shutil.rmtree(own) if own.is_dir() else own.unlink()
    projects = [{"test": {"name": name, "env": {"TEXT": name}}} for name in "ab"]
    project.write("vitest.config.mjs", f"export default {{ test: {{ projects: {projects} }} }};")
    project.write("test/own.test.mjs", """
import { test } from "vitest";
import { roundTrip, stdio } from "../client.mjs";
test("it", async (context) => {
  await roundTrip(stdio(), process.env.TEXT);
  if (process.env.TEXT === "b") context.skip();
});
""")
    project.run(VITEST)
    assert project.cassettes().keys() == {f"test/cassettes/own.test/it.{name}/notes.jsonl" for name in "ab"}
    project.run(VITEST, CI="true")
    assert "--prune" not in project.run([*VITEST, "--project", "a"], CI="true")

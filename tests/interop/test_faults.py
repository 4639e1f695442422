"""What the official Python and TypeScript clients really do when a fault hits a call, and the call is made again."""

import shutil

import pytest
from harness import NOTEBOOK, call, text
from sessions import CASSETTE, LIST_TOOLS, record, replay

WRITE = call("write", note="milk")
TIMEOUT_CODES = {"py1": 408, "py2": -32001, "ts1": -32001, "ts2": None}
each_client = pytest.mark.parametrize("client", TIMEOUT_CODES)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        record("ts1", NOTEBOOK, [LIST_TOOLS, WRITE])
    return folder / CASSETTE


@pytest.fixture
def write_twice(recording):
    """Replays two writes, of which one was recorded, with a fault on the first."""

    def play(client, fault, **options):
        shutil.copy(recording, CASSETTE)
        return replay(client, [WRITE, WRITE], "--fault", f"{fault},tool=write,first=1", **options)

    return play


def assert_timeout_then_answer(client, output):
    first, retry = output["steps"]
    assert "timed out" in first["error"]["message"].lower()
    assert first["error"]["code"] == TIMEOUT_CODES[client]
    assert text(retry) == "1"


@each_client
def test_malformed_json_over_stdio_leaves_the_call_waiting(write_twice, client):
    output = write_twice(client, "malformed", timeout=3)
    assert_timeout_then_answer(client, output)
    assert bool(output.get("reported")) == (client == "ts1")


def test_malformed_json_over_http_leaves_python_1_waiting(write_twice):
    assert_timeout_then_answer("py1", write_twice("py1", "malformed", front="http", timeout=3))


@pytest.mark.parametrize(("client", "code"), [("py2", -32700), ("ts1", None), ("ts2", None)])
def test_malformed_json_over_http_fails_the_call(write_twice, client, code):
    first, retry = write_twice(client, "malformed", front="http")["steps"]
    assert first["error"]["code"] == code and "JSON" in first["error"]["message"]
    assert text(retry) == "1"


@each_client
@pytest.mark.parametrize("front", ["stdio", "http"])
def test_a_delay_past_the_timeout_leaves_the_answer_for_the_retry(write_twice, client, front):
    assert_timeout_then_answer(client, write_twice(client, "delay=1h", front=front, timeout=3))


@pytest.mark.parametrize(("client", "code"), [("py1", -32000), ("py2", -32000), ("ts1", -32000), ("ts2", None)])
def test_an_exit_over_stdio_fails_this_call_and_the_next(write_twice, client, code):
    first, retry = write_twice(client, "exit")["steps"]
    assert first["error"]["code"] == code and "Connection closed" in first["error"]["message"]
    assert "error" in retry


@pytest.mark.parametrize("client", ["ts1", "ts2"])
def test_an_exit_over_http_leaves_typescript_with_a_dead_session(write_twice, client):
    first, retry = write_twice(client, "exit", front="http")["steps"]
    assert first["error"]["message"] == "fetch failed"
    assert "session has ended" in retry["error"]["message"]


@pytest.mark.parametrize("client", ["py1", "py2"])
def test_an_exit_over_http_brings_down_the_whole_python_client(write_twice, client):
    with pytest.raises(AssertionError, match=r"ended with 1, not 0(?s:.*)httpx2?\.ReadError"):
        write_twice(client, "exit", front="http")

"""What the interop tests share: where things are installed, and how to start clients and servers.

`tests/interop/run` sets the two variables that are read here. README.md describes the clients' job and output.
"""

import contextlib
import json
import os
import select
import signal
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
INSTALLED = Path(os.environ["MCPREEL_INTEROP_DIR"]).resolve()
BIN = Path(os.environ["MCPREEL_BIN_DIR"]).resolve()

MCPREEL = BIN / "mcpreel"
RMCP_PEER = BIN / "rmcp-peer"
PYTHON1_BIN = INSTALLED / "python1/bin"  # the 1.x SDK; mcp-server-git, -time and -fetch
PYTHON2_BIN = INSTALLED / "python2/bin"  # the 2.x SDK; pytest, uv, maturin and the linters
NODE = INSTALLED / "node22/bin/node"
NODE_MODULES = INSTALLED / "node/node_modules"
NODE_BIN = NODE_MODULES / ".bin"  # mcp-server-everything, -memory and -filesystem; conformance, vitest, tsc

# Only a hang comes near this many seconds.
PATIENCE = 120

# Servers, as commands that speak stdio. EVERYTHING, NOTEBOOK and GREETER listen when given a transport's name.
DEMO = [MCPREEL, "demo", "--serve"]
GIT = [PYTHON1_BIN / "mcp-server-git"]
TIME = [PYTHON1_BIN / "mcp-server-time", "--local-timezone", "UTC"]
# With Node on its PATH, this server would run `npm install` at its first page.
FETCH = ["env", f"PATH={PYTHON1_BIN}", "mcp-server-fetch", "--allow-private-ips"]
EVERYTHING = [NODE, HERE / "servers/everything.mjs"]
NOTEBOOK = [PYTHON2_BIN / "python", HERE / "servers/notebook.py"]
GREETER = [PYTHON1_BIN / "python", HERE / "servers/greeter.py"]
BAKERY = [NODE, HERE / "servers/bakery.mjs"]

_PYTHON1 = [PYTHON1_BIN / "python", HERE / "clients/python1.py"]
_PYTHON2 = [PYTHON2_BIN / "python", HERE / "clients/python2.py"]
_TYPESCRIPT1 = [NODE, HERE / "clients/typescript1.mjs"]
_TYPESCRIPT2 = [NODE, HERE / "clients/typescript2.mjs"]
_RMCP = [RMCP_PEER, "client"]

# A name without a suffix is the SDK as it comes.
CLIENTS = {
    "py1": (_PYTHON1, "handshake"),
    "py2": (_PYTHON2, "negotiate"),
    "py2-handshake": (_PYTHON2, "handshake"),
    "py2-stateless": (_PYTHON2, "stateless"),
    "ts1": (_TYPESCRIPT1, "handshake"),
    "ts2": (_TYPESCRIPT2, "handshake"),
    "ts2-negotiate": (_TYPESCRIPT2, "negotiate"),
    "rmcp": (_RMCP, "handshake"),
    "rmcp-negotiate": (_RMCP, "negotiate"),
}


@contextlib.contextmanager
def started(command, **options):
    """Starts a process in a group of its own, and leaves none of that group behind."""
    with subprocess.Popen([str(word) for word in command], text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(command, *, status=0, stdin="", timeout=PATIENCE, **options):
    """Runs a command to its end, and asserts its exit status unless `status` is None."""
    pipe = subprocess.PIPE
    with started(command, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        stdout, stderr = process.communicate(stdin, timeout)
    if status is not None and process.returncode != status:
        raise AssertionError(f"{process.args} ended with {process.returncode}, not {status}:\n{stdout}\n{stderr}")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def mcpreel(*arguments, **options):
    return run([MCPREEL, *arguments], **options)


class Listener:
    def __init__(self, process):
        self.process = process
        assert select.select([process.stdout], [], [], PATIENCE)[0], f"{process.args} printed nothing"
        self.url = process.stdout.readline().strip()
        assert "://127.0.0.1:" in self.url, f"{process.args} printed {self.url!r}, not a loopback URL"

    def url_for(self, transport):
        """Where an mcpreel listener speaks `transport`."""
        origin = self.url.removeprefix("http://").removesuffix("/mcp")
        return {"http": self.url, "sse": f"http://{origin}/sse", "ws": f"ws://{origin}/mcp"}[transport]

    def stop(self):
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def listening(command, **options):
    """Starts a command that prints its URL as its first line."""
    with started(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options) as process:
        yield Listener(process)


def play(client, server, steps, **job):
    """Has one of CLIENTS play `steps` at a command or a URL, and returns its output with `plain` results."""
    command, mode = CLIENTS[client]
    if isinstance(server, str):
        transport = "ws" if server.startswith("ws") else "sse" if server.endswith("/sse") else "http"
        job |= {"transport": transport, "url": server}
    else:
        job |= {"transport": "stdio", "command": [str(word) for word in server]}
    done = run(command, stdin=json.dumps({"mode": mode, "steps": steps, **job}))
    print(done.stderr, end="")  # pytest shows it if the test fails
    output = json.loads(done.stdout)
    for step in output["steps"]:
        if "result" in step:
            step["result"] = plain(step["result"])
    return output | {"stderr": done.stderr}


def plain(result):
    """A result without what depends on the SDK or the era: nulls, defaults and the envelope."""

    def without_nulls(value):
        if isinstance(value, dict):
            return {key: without_nulls(item) for key, item in value.items() if item is not None}
        return [without_nulls(item) for item in value] if isinstance(value, list) else value

    result = without_nulls(result)
    for key in ("_meta", "resultType", "ttlMs", "cacheScope"):
        result.pop(key, None)
    if result.get("isError") is False:
        del result["isError"]
    for tool in result.get("tools", []):
        tool.pop("execution", None)  # only 2025-11-25 has it
    return result


def call(tool, /, **arguments):
    """The step that calls a tool."""
    return {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def text(step):
    """The text of a tool's result."""
    assert "result" in step, step
    return "\n".join(block["text"] for block in step["result"]["content"] if block["type"] == "text")


def read_json(path):
    return json.loads(Path(path).read_text())


def events(cassette):
    return [json.loads(line) for line in Path(cassette).read_text().splitlines()]

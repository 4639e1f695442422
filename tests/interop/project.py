"""A project that has no configuration, for `mcpreel run`: see projects/."""

import json
import os
import re
import shutil
import subprocess

from harness import BIN, HERE, MCPREEL, NODE, NODE_BIN, NODE_MODULES, PYTHON1_BIN, PYTHON2_BIN, listening, run

PROJECTS = HERE / "projects"
PYTEST1 = [PYTHON1_BIN / "pytest", "-q"]
PYTEST2 = [PYTHON2_BIN / "pytest", "-q"]
VITEST = [NODE_BIN / "vitest", "run", "--testTimeout=120000", "--hookTimeout=120000"]
# The second SDK's environment has neither of these loops, and no framework.
ON_ASYNCIO = ["-k", "not trio and not uvloop and not frameworks"]


class Project:
    def __init__(self, root, kind=None):
        self.root, self.servers = root / "project", root / "servers"
        if kind:
            shutil.copytree(PROJECTS / kind, self.root)
        self.root.mkdir(exist_ok=True)
        self.servers.mkdir()
        shutil.copy(PROJECTS / "notes.py", self.root)
        (self.root / "node_modules").symlink_to(NODE_MODULES)
        for server in [PYTHON1_BIN / "mcp-server-time", NODE_BIN / "mcp-server-filesystem"]:
            (self.servers / server.name).symlink_to(server)
        self.env = {
            "PATH": os.pathsep.join(map(str, [self.servers, BIN, NODE.parent, PYTHON2_BIN, "/usr/bin", "/bin"])),
            "HOME": str(root),
            "NO_COLOR": "1",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "NOTES_SOURCE": (PROJECTS / "notes.py").read_text(),
        }

    def shell(self, command, status=0, **env):
        done = run(command, status=status, cwd=self.root, env={**self.env, **env})
        return done.stdout + done.stderr

    def run(self, tests, *flags, status=0, **env):
        return self.shell([MCPREEL, "run", *flags, "--", *tests], status, **env)

    def follow(self, output, status=0):
        """Runs the `mcpreel run` that a message suggests."""
        return self.shell(["sh", "-c", re.search(r"`(mcpreel run --record .*?)`", output)[1]], status)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def cassettes(self):
        files = [*self.root.glob("cassettes/**/*"), *self.root.glob("*/cassettes/**/*")]
        return {str(file.relative_to(self.root)): file.read_text() for file in files if file.is_file()}

    def take_starts(self):
        log = self.root / "starts.log"
        count = len(log.read_text().splitlines()) if log.exists() else 0
        log.unlink(missing_ok=True)
        return count

    def record_and_move(self, tests):
        """Afterwards it lies elsewhere, and every server is gone."""
        shutil.copy(PROJECTS / "notes.py", self.servers)
        proxy = [MCPREEL, "proxy", "--listen", "127.0.0.1:0", "--", "python3", self.servers / "notes.py"]
        with listening(proxy, stderr=subprocess.DEVNULL) as server:
            self.env["NOTES_HOST"] = server.url.split("/")[2]
            output = self.run(tests, "--report", "report.json")
            assert server.stop() == 0
        assert self.take_starts() > 0
        assert not [name for name, text in self.cassettes().items() if str(self.root.parent) in text]
        shutil.rmtree(self.servers)
        (self.root / "notes.py").unlink()
        self.root = self.root.rename(self.root.with_name("another checkout"))
        self.env["CI"] = "true"
        scopes = json.loads((self.root / "report.json").read_text())["scopes"]
        return output, [scope["id"] for scope in scopes if not re.search("::(fixture|beforeAll)", scope["id"])]


HEAD = "import os, uuid, pytest\nfrom client import *\npytestmark = pytest.mark.anyio\n"


def a_test(name, text=None):
    text = text or repr(name)
    return f"async def test_{name}():\n    assert await round_trip(stdio(), {text})\n"


def with_own_tests(root):
    """The Python project's client, with tests of its own."""
    project = Project(root, "python")
    for name in ["frameworks", "stdio", "urls"]:
        (project.root / f"tests/test_{name}.py").unlink()
    project.write("tests/test_own.py", HEAD + a_test("one") + a_test("two"))
    return project

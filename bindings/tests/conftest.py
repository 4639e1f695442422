"""Projects of a user's, with the installed packages. `bindings/check` runs these tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TOOLS = Path(os.environ["MCPREEL_INTEROP_DIR"])
SERVERS = [TOOLS / "python1/bin/mcp-server-time", TOOLS / "node/node_modules/.bin/mcp-server-everything"]


class Project:
    """An empty folder, with the real servers on its PATH until `uninstall_servers`."""

    tools = TOOLS

    def __init__(self, root):
        self.root, self.servers = root / "project", root / "servers"
        self.root.mkdir()
        self.servers.mkdir()
        for server in SERVERS:
            (self.servers / server.name).symlink_to(server)
        self.path = [self.servers, Path(sys.executable).parent, TOOLS / "node22/bin", "/usr/bin", "/bin"]

    def uninstall_servers(self):
        shutil.rmtree(self.servers)

    def copy(self, folder):
        shutil.copytree(HERE / folder, self.root, dirs_exist_ok=True)

    def write(self, name, text):
        (self.root / name).write_text(text)

    def write_first_test(self, page, language, name):
        docs = (HERE.parents[1] / "docs" / page).read_text()
        text = re.search(rf"## The first test\n.*?```{language}\n(.*?)```", docs, re.DOTALL)[1]
        assert len(text.splitlines()) < 10
        self.write(name, text)

    def cassettes(self):
        files = (path for path in (self.root / "cassettes").rglob("*") if path.is_file())
        return {str(path.relative_to(self.root / "cassettes")): path.read_text() for path in files}

    def run(self, *command, status=0, **env):
        """Returns stdout and stderr together."""
        env = {"PATH": os.pathsep.join(map(str, self.path)), "HOME": str(self.root), "NO_COLOR": "1", **env}
        done = subprocess.run(
            command,
            cwd=self.root,
            env=env,
            text=True,
            timeout=180,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)

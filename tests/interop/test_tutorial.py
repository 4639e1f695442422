"""Follows docs/getting-started.md, and holds docs/troubleshooting.md to the source.

What the tutorial's code blocks mean here:

- `console`: each `$ ` line is run, and must print the lines below it. A line `…` stands for any lines. A command must
  succeed, unless it ends in `# fails`.
- `sh`: the same, with no `$ ` and with any output.
- `python`, `diff`: added to, or applied to, the file whose name ends the text before the block.
"""

import os
import re
from pathlib import Path

from harness import HERE, MCPREEL, PYTHON1_BIN, ROOT, run

BLOCK = re.compile(r"(?:`(?P<file>[\w.]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)
TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d\.\d+|\d+(\.\d+)? ?(µs|ms|s)\b|(?<=session )[0-9a-f]{10}")
EXAMPLE = ROOT / "examples/getting-started"
PINS = HERE / "pins/python1.txt"

# The packages are installed already. So pip only checks a version, and puts a command on the PATH or takes it off.
VENV = "python3 -m venv .venv && . .venv/bin/activate"
PIP = f"""pip() {{
  for name in "${{@:2}}"; do
    case $1:$name in
      *:-*) ;;
      install:*) grep -q "^$name" "{PINS}" && ln -s "{PYTHON1_BIN}/${{name%==*}}" .venv/bin/ ;;
      uninstall:*) rm ".venv/bin/$name" ;;
    esac || return
  done
}}"""


def shell(command):
    """Returns stdout and stderr together, as a terminal shows them."""
    folders = [Path(".venv/bin").resolve(), MCPREEL.parent, "/usr/bin", "/bin"]
    env = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(Path("../home").resolve()), "LC_ALL": "C.UTF-8"}
    # The shared environment has plugins that a reader's lacks.
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    script = "mkdir -p .venv/bin" if command == VENV else f"exec 2>&1\n{PIP}\n{command}"
    return run(["bash", "-c", script], env=env, status=int(command.endswith("# fails"))).stdout


def without_times(output):
    return "".join(TIME.sub("TIME", line).rstrip() + "\n" for line in output.strip().splitlines())


def check_output(shown, printed):
    lines = without_times(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line.strip() == "…" else re.escape(line) for line in lines)
    assert re.fullmatch(pattern, without_times(printed)), f"the page shows:\n{shown}\nthe command printed:\n{printed}"


def apply_diff(file, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert file.read_text().count(old) == 1
    file.write_text(file.read_text().replace(old, new))


def test_the_tutorial_does_what_it_shows(monkeypatch):
    Path("offices").mkdir()
    monkeypatch.chdir("offices")
    for block in BLOCK.finditer((ROOT / "docs/getting-started.md").read_text()):
        name, body = block["file"], block["body"]
        match block["kind"]:
            case "sh":
                for command in body.splitlines():
                    shell(command)
            case "console":
                for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                    command, shown = step.split("\n", 1)
                    check_output(shown, shell(command))
            case "python" if not Path(name).exists():
                assert body == (EXAMPLE / name).read_text()
                Path(name).write_text(body)
            case "python":
                Path(name).write_text(f"{Path(name).read_text()}\n\n{body}")
            case "diff":
                apply_diff(Path(name), body)
            case kind:
                assert kind == "yaml", f"nothing checks a block of {kind}"
    assert len(list(Path("cassettes").rglob("*.jsonl"))) == 3


def test_each_message_on_the_troubleshooting_page_is_in_the_source():
    files = [*ROOT.glob("src/**/*.rs"), *ROOT.glob("*/src/**/*.rs")]
    lines = (line for file in files for line in file.read_text().splitlines() if not line.lstrip().startswith("//"))
    # In a Rust string, a backslash at the end of a line joins the next one to it.
    source = re.sub(r"\\\n\s*", "", "\n".join(lines))
    messages = re.findall(r"^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert len(messages) > 20
    patterns = {message: r"\{.*\}".join(map(re.escape, message.split("…"))) for message in messages}
    assert [message for message, pattern in patterns.items() if not re.search(pattern, source)] == []

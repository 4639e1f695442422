"""Reads files through a recorder, each in a session of its own, and prints every line that is stored changed.

    python3 tests/interop/redaction_survey.py MCPREEL [--sample N] FOLDER...

`docs/redaction.md` has the results.
"""

import argparse
import difflib
import json
import os
import random
import subprocess
import tempfile
from pathlib import Path

ENDINGS = [
    *(".py", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rs", ".c", ".h", ".go", ".java", ".php", ".rb"),
    *(".pl", ".pm", ".sh", ".tf", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".xml", ".html"),
    *(".md", ".rst", ".txt"),
]
LARGEST = 1 << 20


def stored(mcpreel: str, text: str) -> str:
    """What a cassette holds of this text, when a server returns it. `cat` echoes the message as a server's."""
    message = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "answer").write_text(json.dumps(message, ensure_ascii=False) + "\n")
        subprocess.run([mcpreel, "record", "c.jsonl", "--", "cat", "answer"], cwd=folder, check=True,
                       env={"PATH": os.environ["PATH"]}, stdin=subprocess.DEVNULL, capture_output=True)
        lines = [json.loads(line) for line in Path(folder, "c.jsonl").read_bytes().splitlines()]
    return next(line["server"]["result"]["content"][0]["text"] for line in lines if "server" in line)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("mcpreel")
    parser.add_argument("--sample", type=int)
    parser.add_argument("folders", nargs="+", type=Path)
    args = parser.parse_args()
    found = (path for folder in args.folders for path in folder.rglob("*") if path.suffix in ENDINGS and path.is_file())
    files = sorted(path for path in found if path.stat().st_size <= LARGEST)
    if args.sample:
        files = random.Random(1).sample(files, args.sample)
    changed = 0
    for path in files:
        before = path.read_text(errors="replace")
        after = stored(os.path.abspath(args.mcpreel), before)
        if after != before:
            changed += 1
            print(path)
            for line in difflib.unified_diff(before.split("\n"), after.split("\n"), n=0):
                if line[:3] not in ("---", "+++", "@@ "):
                    print("   ", line[0], line[1:].strip()[:200])
    print(f"{changed} of {len(files)} files changed")


if __name__ == "__main__":
    main()

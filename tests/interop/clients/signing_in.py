"""The client for the conformance suite's `auth/*` scenarios: `signing_in.py MCPREEL URL`.

It knows nothing of OAuth. It talks to `mcpreel record`, and as a user would, runs the login that an error advises.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

mcpreel, url = sys.argv[1:]
scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
revision = os.environ.get("MCP_CONFORMANCE_PROTOCOL_VERSION", "2025-11-25")
info = {"name": "signing-in", "version": "1"}

flags = ["--client-id", context["client_id"]] if "client_id" in context else []
if scenario == "auth/basic-cimd":
    flags = ["--client-id", "https://conformance-test.local/client-metadata.json"]
if scenario.startswith("auth/client-credentials"):
    flags.append("--client-credentials")


def converse(recorder):
    """Lists the tools and calls one. Returns the first error."""
    requests = [("tools/list", {}), ("tools/call", {"name": "test-tool", "arguments": {}})]
    if revision < "2026":
        hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": info}
        requests = [("initialize", hello), ("notifications/initialized", {}), *requests]
    else:
        envelope = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": info}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        requests = [(method, params | {"_meta": meta}) for method, params in requests]
    for number, (method, params) in enumerate(requests):
        identity = {} if method.startswith("notifications/") else {"id": number}
        print(
            json.dumps({"jsonrpc": "2.0", **identity, "method": method, "params": params}),
            file=recorder.stdin,
            flush=True,
        )
        if identity and (error := json.loads(recorder.stdout.readline()).get("error")):
            return error["message"]
    return None


with tempfile.TemporaryDirectory() as home:
    os.environ["MCPREEL_HOME"] = home
    os.environ["MCPREEL_CLIENT_SECRET"] = context.get("client_secret", "")
    os.environ["BROWSER"] = f"{sys.executable} {Path(__file__).with_name('browser.py')}"
    followed = []
    while True:
        command = [mcpreel, "record", f"{home}/cassette.jsonl", "--url", url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
            error = converse(recorder)
        if error is None:
            break
        advice = re.search(r"`mcpreel (login .*)`", error)
        if not advice or followed.count(advice[1]) == 2 or len(followed) == 3:
            sys.exit(error)
        followed.append(advice[1])
        if subprocess.run([mcpreel, *shlex.split(advice[1]), *flags], check=False).returncode:
            sys.exit("the login failed")

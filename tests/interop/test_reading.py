"""Exports and audit files, as programs other than mcpreel read them."""

import base64
import csv
import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import duckdb
import pytest
from google.protobuf import json_format
from harness import DEMO, MCPREEL, ROOT, TIME, call, mcpreel, play, run
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE, PARENT = "0af7651916cd43dd" * 2, "b7ad6b7169203331"


def documented(page, language):
    (block,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return block


def recorder(name, server, *flags):
    return [MCPREEL, "record", f"cassettes/{name}.jsonl", *flags, "--", *server]


def record_queue(*flags):
    steps = [call("enqueue", title='Say "é",\ntwice'), call("status", task_id="no")]
    play("ts1", recorder("queue", DEMO, *flags), steps)


def test_the_documented_query_agrees_with_stats():
    record_queue("--audit")
    play("py1", recorder("time", TIME), [call("get_current_time", timezone="UTC")] * 3)
    with Path("cassettes/time.jsonl").open("a") as cassette:
        cassette.write('{"session":"killed","ms":1.0,"cli')

    servers = json.loads(mcpreel("stats", "cassettes", "--json").stdout)["servers"]
    expected = [
        (server["server"], row["tool"], row["calls"], pytest.approx(row["p50_ms"]))
        for server in servers
        for row in server["rows"]
        if row["tool"] and row["calls"]
    ]
    assert len(expected) == 3
    assert duckdb.sql(documented("reading.md", "sql")).fetchall() == expected


def test_csv_and_json_hold_the_same_log():
    record_queue()
    calls = json.loads(mcpreel("export", "cassettes").stdout)["calls"]
    mcpreel("export", "cassettes", "--format", "csv", "-o", "calls.csv")
    with Path("calls.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, strict=True))
    for row in rows:
        row |= {key: json.loads(row[key]) for key in ("line", "duration_ms", "arguments", "response")}
    assert [{key: value or None for key, value in row.items()} for row in rows] == calls
    assert calls[1]["arguments"] == {"title": 'Say "é",\ntwice'}


def decode(line):
    """OTLP/JSON is protobuf's own JSON, but for ids in hexadecimal. An unknown field is an error here."""

    def with_base64_ids(fields):
        ids = {"traceId", "spanId", "parentSpanId"} & fields.keys()
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    return json_format.ParseDict(json.loads(line, object_hook=with_base64_ids), ExportTraceServiceRequest())


def test_spans_decode_with_the_definitions_of_opentelemetry():
    scenario = [
        {"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}}},
        {"method": "notifications/initialized"},
        {"id": 1, **call("status", task_id="no")},
    ]
    scenario[0]["params"]["clientInfo"] = {"name": "traced", "version": "1"}
    scenario[2]["params"]["_meta"] = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "a=b"}
    run(recorder("queue", DEMO), stdin="".join(json.dumps({"jsonrpc": "2.0", **it}) + "\n" for it in scenario))

    (resource,) = decode(mcpreel("export", "cassettes", "--format", "otlp").stdout).resource_spans
    assert [(it.key, it.value.string_value) for it in resource.resource.attributes] == [("service.name", "queue")]
    handshake, span = resource.scope_spans[0].spans
    assert (handshake.name, len(handshake.trace_id), handshake.parent_span_id) == ("initialize", 16, b"")
    assert (span.trace_id.hex(), span.parent_span_id.hex(), span.trace_state) == (TRACE, PARENT, "a=b")
    assert (span.name, span.kind) == ("tools/call status", Span.SPAN_KIND_CLIENT)
    assert span.status.code == Status.STATUS_CODE_ERROR
    assert len(span.span_id) == 8 and 1.7e18 < span.start_time_unix_nano < span.end_time_unix_nano
    attributes = {it.key: it.value.string_value for it in span.attributes}
    assert attributes.pop("mcp.session.id") in Path("cassettes/queue.jsonl").read_text()
    assert attributes == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": "2025-06-18",
        "jsonrpc.request.id": "1",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "status",
        "error.type": "tool_error",
        "network.transport": "pipe",
    }


def test_the_documented_verifier_agrees_with_ours():
    mcpreel("audit", "keygen", "key")
    cassette = Path("cassettes/queue.jsonl")
    Path("verify.py").write_text(documented("audit.md", "python"))

    def check(status):
        ours = json.loads(mcpreel("audit", "verify", cassette, "--key", "key.pub", "--json", status=status).stdout)
        theirs = run([sys.executable, "verify.py", cassette, "key.pub"], status=status)
        assert status or theirs.stdout.strip() == ours["cassettes"][0]["head"]

    record_queue("--key", "key")
    check(0)
    cassette.write_bytes(cassette.read_bytes()[:-100])
    check(1)
    record_queue("--key", "key")
    check(0)
    cassette.write_bytes(cassette.read_bytes().replace(b"twice", b"never"))
    check(1)


def test_the_documented_verifier_follows_a_series():
    shutil.copytree(ROOT / "cassettes/samples/trail", "trail")
    Path("verify.py").write_text(documented("audit.md", "python"))

    def check(status):
        ours = json.loads(mcpreel("audit", "verify", "trail", "--key", "trail/key.pub", "--json", status=status).stdout)
        theirs = run([sys.executable, "verify.py", "trail/queue.jsonl", "trail/key.pub"], status=status)
        assert status or theirs.stdout.strip() == ours["trails"][0]["head"]

    check(0)
    closed = sorted(Path("trail").glob("*.gz"))
    assert len(closed) > 1
    for path in closed:
        stored = path.read_bytes()
        lines = gzip.decompress(stored).splitlines(keepends=True)
        other = next(it for it in closed if it != path).read_bytes()
        for changed in (other, gzip.compress(b"".join(lines[:-1])), gzip.compress(b"".join(lines[:1] + lines[2:]))):
            path.write_bytes(changed)
            check(1)
        path.unlink()
        check(1)
        path.write_bytes(stored)
    check(0)

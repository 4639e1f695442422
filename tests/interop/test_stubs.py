"""Stubs through the official clients, which hold a result to its tool's output schema."""

from pathlib import Path

import pytest
from harness import GREETER, NODE, NODE_BIN, call, events, listening, text
from sessions import CASSETTE, LIST_TOOLS, replay, through

STUB = ["--stub", "stubs.yaml"]


@pytest.mark.parametrize(("client", "front"), [("py1", "stdio"), ("py2", "http")])
def test_a_text_fits_the_schema_that_the_client_asks_for_only_after_the_call(client, front):
    Path("stubs.yaml").write_text('- {tool: greet, text: "Hello, {{request:$.params.name}}"}')
    with listening([*GREETER, "http"]) as server:
        live = through(["record", CASSETTE, *STUB, "--url", server.url], client, [call("greet")], front=front)
    assert live["steps"][0]["result"]["structuredContent"] == {"result": "Hello, greet"}
    assert not [event for event in events(CASSETTE) if "Hello" in str(event)]
    for other, front in [("py2-stateless", "http"), ("ts1", "ws"), ("ts2", "sse"), ("rmcp", "stdio")]:
        assert replay(other, [LIST_TOOLS, call("greet")], *STUB, front=front)["steps"][1:] == live["steps"]


def test_json_is_structured_for_a_reference_server_and_faults_apply_on_top():
    graph = "{entities: [{name: Ada, entityType: person, observations: []}], relations: []}"
    Path("stubs.yaml").write_text(f"- {{tool: read_graph, sequence: [{{json: {graph}}}, {{tool-error: locked}}]}}")
    steps = [LIST_TOOLS, *[call("read_graph")] * 3]
    flags = [*STUB, "--fault", "error=-32099,tool=read_graph,first=1"]
    _, failed, found, locked = through(["proxy", *flags, "--", NODE, NODE_BIN / "mcp-server-memory"], "ts1", steps)["steps"]
    assert failed["error"]["code"] == -32099
    assert found["result"]["structuredContent"]["entities"][0]["name"] == "Ada"
    assert (text(locked), locked["result"]["isError"]) == ("locked", True)

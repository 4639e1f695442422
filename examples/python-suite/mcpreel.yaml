config: .mcp.json
cassettes: tests/cassettes

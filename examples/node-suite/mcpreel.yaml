config: .mcp.json
cassettes: test/cassettes

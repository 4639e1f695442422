config: mcp.json
timeout: 20s
steps:
  - call: describe_job
    with: {job: squares}
    expect: {steps: 3}
    checksum: {job: job}

# time and memory: a time is converted and remembered, and survives a restart of the server.
servers:
  time: [mcp-server-time, --local-timezone, UTC]
  memory:
    command: [mcp-server-memory]
    env:
      MEMORY_FILE_PATH: ${tmp}/memory.jsonl

steps:
  - server: time
    call: convert_time
    with: {source_timezone: UTC, time: "09:00", target_timezone: Asia/Tokyo}
    expect:
      target.datetime: {contains: T18:00}
    capture: {when: target.datetime}
    checksum: {difference: time_difference}

  - server: memory
    call: create_entities
    with:
      entities:
        - {name: Stand-up, entityType: meeting, observations: [$when]}

  - restart: memory

  - server: memory
    call: open_nodes
    with: {names: [Stand-up]}
    expect:
      entities[0].observations: [$when]

  - name: restart memory with another file
    restart: memory
    with:
      env:
        MEMORY_FILE_PATH: ${tmp}/other.jsonl

  - server: memory
    call: open_nodes
    with: {names: [Stand-up]}
    expect: {entities: []}

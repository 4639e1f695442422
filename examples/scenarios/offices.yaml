# filesystem, time and memory, from a client's configuration: two offices are looked up at once.
config: mcp.json

steps:
  - server: files
    call: read_text_file
    with: {path: "${here}/offices.json"}
    capture:
      east: offices[0].zone
      west: offices[1].zone

  - parallel:
      - server: time
        call: convert_time
        with: {source_timezone: UTC, time: "12:00", target_timezone: $east}
        capture: {east_offset: time_difference}
      - server: time
        call: convert_time
        with: {source_timezone: UTC, time: "12:00", target_timezone: $west}
        capture: {west_offset: time_difference}

  - server: memory
    call: create_entities
    with:
      entities:
        - {name: $east, entityType: office, observations: [$east_offset]}
        - {name: $west, entityType: office, observations: [$west_offset]}

  - server: memory
    call: read_graph
    expect:
      text: {file: expected/offices.json}
    checksum: {graph: entities}

  - server: memory
    call: delete_entities
    with: {entityNames: [$east, $west]}

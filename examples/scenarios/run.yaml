# Starts a run, polls it to its end, and compares its files with the expected ones.
servers:
  demo: [mcpreel, demo, --serve]

steps:
  - call: describe_job
    with: {job: squares}
    expect:
      file_path: jobs/squares.toml
      steps: 3

  - call: start_run
    with: {job: squares}
    capture: {run: run_id}

  - call: poll_run
    with: {run_id: $run}
    until: {state: done}
    within: 10s

  - call: get_artifacts
    with: {run_id: $run}
    expect:
      artifacts[*].name: [result.csv, log.txt]
      artifacts[0].content: {file: expected/result.csv}
      artifacts[1].content: {file: expected/log.txt}
    checksum:
      result: artifacts[0].content
      log: artifacts[1].content

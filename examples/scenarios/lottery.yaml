# Passes once, and fails with --repeat 2: each run draws another winner.
servers:
  demo: [mcpreel, demo, --serve]

steps:
  - call: start_run
    with: {job: lottery}
    capture: {run: run_id}

  - call: poll_run
    with: {run_id: $run}
    until: {state: done}

  - call: get_artifacts
    with: {run_id: $run}
    checksum: {files: artifacts}

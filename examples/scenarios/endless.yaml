# Fails: the run never ends, so the poll times out.
servers:
  demo: [mcpreel, demo, --serve]

steps:
  - call: start_run
    with: {job: endless}
    capture: {run: run_id}

  - call: poll_run
    with: {run_id: $run}
    until: {state: done}
    every: 200ms
    backoff: 2
    within: 1s

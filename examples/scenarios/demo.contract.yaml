# What a client of `describe_job` relies on. `mcpreel demo --serve --changed` breaks it in three ways.
startup: 30s
p99: 10s

tools:
  describe_job:
    calls: {min: 1}
    text:
      required: [job, file_path, steps, deterministic]
      additionalProperties: false
      properties:
        job: {type: string}
        file_path: {type: string, pattern: \.toml$}
        steps: {type: integer}
        deterministic: {type: boolean}
  start_run:
  poll_run:
  get_artifacts:
  enqueue:
  claim:
  report:
  complete:
  fail:
  status:

# Expects nothing, and so can record any version of the demo server for `diff` and `check`.
servers:
  demo: [mcpreel, demo, --serve]

steps:
  - call: describe_job
    with: {job: squares}

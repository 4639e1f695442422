# The life of two tasks: one is completed, and one fails.
servers:
  demo: [mcpreel, demo, --serve]

steps:
  - call: enqueue
    with: {title: Resize photos, idempotency_key: photos-1}
    expect:
      state: queued
      task_id: {matches: ^task-\d+$}
    capture: {task: task_id}

  - name: a repeated idempotency key conflicts
    call: enqueue
    with: {title: Resize photos, idempotency_key: photos-1}
    error: conflict

  - call: claim
    with: {task_id: $task, worker: ada}
    expect: {state: claimed, worker: ada}

  - name: a second claim is refused
    call: claim
    with: {task_id: $task, worker: bob}
    error: already_claimed

  - call: report
    with: {task_id: $task, percent: 50}
    expect: {percent: 50}

  - call: complete
    with: {task_id: $task, result: 12 photos}
    expect: {state: done, percent: 100, outcome: 12 photos}

  - call: enqueue
    with: {title: Send invoices}
    capture: {doomed: task_id}

  - call: claim
    with: {task_id: $doomed, worker: bob}

  - call: fail
    with: {task_id: $doomed, reason: no paper}

  - parallel:
      - call: status
        with: {task_id: $task}
        expect: {state: done}
      - call: status
        with: {task_id: $doomed}
        expect: {state: failed, outcome: no paper}

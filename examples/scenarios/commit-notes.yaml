# filesystem and git: a file is written by one server, and committed by the other.
servers:
  files: [mcp-server-filesystem, $tmp]
  git:
    command: [sh, -c, git init --quiet && exec mcp-server-git]
    cwd: $tmp
    env:
      GIT_AUTHOR_NAME: Example
      GIT_AUTHOR_EMAIL: example@example.com
      GIT_COMMITTER_NAME: Example
      GIT_COMMITTER_EMAIL: example@example.com

steps:
  - server: files
    call: write_file
    with:
      path: ${tmp}/notes.md
      content: Ship on Friday.

  - server: git
    call: git_add
    with: {repo_path: $tmp, files: [notes.md]}

  - server: git
    call: git_diff_staged
    with: {repo_path: $tmp}
    expect:
      text: {contains: +Ship on Friday.}
    checksum: {diff: text}

  - server: git
    call: git_commit
    with: {repo_path: $tmp, message: Add the notes}
    capture:
      commit: {from: text, matches: 'hash (\w+)'}

  - server: git
    call: git_log
    with: {repo_path: $tmp}
    expect:
      text: {contains: $commit, matches: Add the notes}

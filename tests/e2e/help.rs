//! `--help` and `mcpreel completions`.

use crate::support::Dir;

/// The commands that a help text lists.
fn commands(help: &str) -> Vec<&str> {
    let listed = help.lines().take_while(|line| !["Arguments:", "Options:"].contains(line));
    listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect()
}

#[test]
fn every_command_shows_an_example_of_itself() {
    let (dir, mut seen) = (Dir::new(), 0);
    let mut paths = vec!["mcpreel".to_owned()];
    while let Some(path) = paths.pop() {
        let words: Vec<_> = path.split(' ').skip(1).chain(["--help"]).collect();
        let help = dir.run(&words).exits(0).stdout;
        let inner = commands(&help);
        paths.extend(inner.iter().map(|name| format!("{path} {name}")));
        if path != "mcpreel" {
            let examples =
                help.split_once("\nExample").unwrap_or_else(|| panic!("`{path}` has no example")).1;
            assert!(examples.contains(&path), "the examples of `{path}` are of other commands: {examples}");
            seen += 1;
        }
    }
    assert!(seen >= 10, "only {seen} commands were found");
}

#[test]
fn every_command_is_listed_under_a_job() {
    let dir = Dir::new();
    let (help, script) = (dir.run(&["--help"]).stdout, dir.run(&["completions", "bash"]).stdout);
    let completed = script.lines().filter_map(|line| line.trim().strip_prefix("mcpreel,")?.strip_suffix(')'));
    let mut all = [commands(&help), completed.filter(|name| *name != "help").collect()];
    for names in &mut all {
        names.sort_unstable();
    }
    assert_eq!(all[0], all[1]);
}

#[test]
fn each_shell_completes_every_listed_command_and_no_hidden_one() {
    let dir = Dir::new();
    let help = dir.run(&["--help"]).exits(0).stdout;
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = dir.run(&["completions", shell]).exits(0).stdout;
        for word in commands(&help).into_iter().chain(["no-redact"]) {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
        assert!(!script.contains("fixture"), "{shell}");
    }
    dir.run(&["completions", "cmd"]).exits(2).says("bash");
}

#[test]
fn a_closed_pipe_is_no_crash() {
    let (dir, (reader, writer)) = (Dir::new(), std::io::pipe().unwrap());
    drop(reader);
    let ended = dir.command(&["completions", "zsh"]).stdout(writer).output().unwrap();
    assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &[][..]));
}

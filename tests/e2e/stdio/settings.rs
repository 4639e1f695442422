//! `mcpreel.yaml` holds what flags would say.

use super::*;

fn stamped(at: u8, id: u8) -> String {
    lines(&[call(1, "log", json!({"at": at, "id": id}))])
}

#[test]
fn the_top_the_server_and_the_flags_add_up() {
    let dir = recorded(stamped(1, 1));
    dir.write(
        "mcpreel.yaml",
        "ignore: [$.params.arguments.at]\nservers:\n  c:\n    ignore: [$.params.arguments.id]\n",
    );
    dir.pipe(&words("replay c.jsonl"), stamped(2, 2)).exits(0);
    dir.pipe(&words("replay c.jsonl --name other"), stamped(2, 2)).exits(1);
    dir.pipe(&words("replay c.jsonl --name other --ignore $..id"), stamped(2, 2)).exits(0);
}

#[test]
fn a_server_overrides_the_top_and_has_its_own_faults() {
    let dir = recorded(calls("a"));
    let faults = "fault:\n  - error=-1,server=c\n  - error=-2,server=d*\n";
    dir.write("mcpreel.yaml", format!("strict: true\n{faults}servers:\n  c: {{strict: false}}\n"));
    dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0).prints(r#""code":-1"#);
    dir.pipe(&words("replay c.jsonl --name db"), calls("a")).exits(1).prints(r#""code":-2"#).says("unused");
}

#[test]
fn the_nearest_file_is_found_and_its_paths_are_relative_to_it() {
    let dir = recorded(calls("a"));
    dir.write("mcpreel.yaml", "report: r.json\n");
    dir.write("deep/er/other.yaml", "report: r.json\n");
    for (command, report) in
        [("replay ../c.jsonl", "r.json"), ("replay ../c.jsonl --settings er/other.yaml", "deep/er/r.json")]
    {
        Process::start(dir.command(&words(command)).current_dir(dir.path("deep"))).finish().exits(0);
        assert_eq!(dir.json(report)["ok"], true);
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    let dir = recorded(calls("a"));
    let cases = [
        ("strict: true\nignroe: []\n", "ignroe", 2),
        ("servers:\n  c:\n    stict: true\n", "stict", 3),
        ("seed: 1\nignore:\n  - params\n", "not a valid JSONPath", 3),
        ("seed: 1\nfault:\n  - dealy=1s\n", "no kind `dealy`", 3),
        ("seed: 1\nrecord: twice\n", "twice", 2),
        ("seed: 1\nfault: exit\n", "takes a list", 2),
        ("seed: 1\nseed: 2\n", "seed", 2),
    ];
    for (yaml, cause, line) in cases {
        dir.write("mcpreel.yaml", yaml);
        dir.run(&words("replay c.jsonl"))
            .exits(2)
            .says("mcpreel.yaml")
            .says(cause)
            .says(&format!("line {line}"));
    }
}

#[test]
fn numbers_need_no_quotes_and_an_empty_file_says_nothing() {
    let dir = recorded(calls("a"));
    for yaml in ["", "# nothing yet\n", "pace: 0.5\nsession: 1\nmax-message: 65536\nseed: 7\n"] {
        dir.write("mcpreel.yaml", yaml);
        dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0);
    }
}

#[test]
fn a_no_break_space_is_named() {
    let dir = recorded(calls("a"));
    dir.write("mcpreel.yaml", "reuse: true\nseed:\u{a0}7\n");
    let refused = dir.run(&words("replay c.jsonl")).exits(2).says("line 2 has a no-break space");
    assert!(!refused.stderr.contains("<input>"), "{}", refused.stderr);
}

#[test]
fn the_file_may_end_in_yml() {
    let dir = recorded(calls("a"));
    dir.write("mcpreel.yml", "fault: [error]\n");
    assert!(dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0).messages()[0]["error"].is_object());
}

#[cfg(unix)]
#[test]
fn a_file_without_end_is_refused() {
    recorded(calls("a")).run(&words("replay c.jsonl --settings /dev/zero")).exits(2).says("is over 64 MiB");
}

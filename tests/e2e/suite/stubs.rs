//! Stubs under `run` and `sweep` with a configuration.

use super::project::*;

#[test]
fn a_stub_is_for_any_server_or_for_one_and_must_be_used() {
    let (project, tests) =
        (Project::of_two(), "call read srv a; call pay srv a; call pay srv b; call read srv b");
    project.write("s.yaml", "- {tool: pay, server: b, text: for b}\n- {tool: pay, text: for any}\n");
    let live = answers(&project.test(&["--stub", "s.yaml"], tests).exits(0));
    assert_eq!(live[1..3], ["for any", "for b"]);
    project.uninstall();
    assert_eq!(answers(&project.test(&["--stub", "s.yaml"], tests).exits(0)), live);
    let unused = project.test(&["--stub", "s.yaml"], "call pay srv b").exits(1);
    assert_eq!(unused.stderr.matches("pay (s.yaml, line 2) was never used").count(), 1);

    let sweep = ["sweep", "--stub", "s.yaml", "--fault", "error", "--require", "pass", "--json"];
    let swept = finish(&mut project.with_tests(&sweep, tests)).exits(0).report();
    let commands: Vec<_> =
        swept["cells"].as_array().unwrap().iter().map(|cell| cell["command"].to_string()).collect();
    assert_eq!(
        commands
            .iter()
            .filter(|command| command.contains("--stub s.yaml") && command.contains(",stub=pay"))
            .count(),
        2
    );

    project.write("s.yaml", "- {tool: read, json: {a: 1}}\n");
    assert_eq!(
        project.test(&["--stub", "s.yaml"], "say ran").exits(2).says("the server sent plain text").stdout,
        ""
    );
}

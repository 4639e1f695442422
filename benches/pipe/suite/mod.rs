//! A whole pytest suite, in which each test starts a real Python server.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::arena::{Arena, SERVER};
use crate::table::median;

/// A title, our time, another time, and what that one is of.
pub(crate) type Figure = (String, f64, f64, &'static str);

/// A Python that has pytest and the official SDK.
pub(crate) fn python() -> Result<PathBuf> {
    let given = env::var_os("MCPREEL_PYTHON").map(which::which);
    given
        .unwrap_or_else(|| {
            which::which(concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers/suite/bin/python"))
        })
        .context("there is no Python for the suite; `benches/peers` installs one")
}

/// What a command prints, if it succeeds.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let [out, log] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).into_owned());
    ensure!(output.status.success(), "{command:?} failed: {out:.600} {log:.600}");
    Ok(out)
}

pub(crate) fn figures(arena: &Arena, shrink: usize) -> Result<Vec<Figure>> {
    const ROUNDS: usize = 3;
    const CELLS: usize = 4;
    let (folder, python, tests) = (arena.folder()?, python()?, 200_usize.div_ceil(shrink));
    fs::write(folder.path().join("server.py"), include_str!("server.py"))?;
    fs::write(folder.path().join("test_calls.py"), include_str!("test_calls.py"))?;
    fs::write(folder.path().join("pytest.ini"), "[pytest]\n")?;
    let (real, bare) = (json!([python, "server.py"]), json!(SERVER));
    // `before` are the arguments of an mcpreel that runs the tests, if one does.
    let pytest = |server: &Value, before: &[&str]| {
        let mut command =
            arena.in_project(folder.path(), if before.is_empty() { &python } else { arena.mcpreel() })?;
        if !before.is_empty() {
            command.args(before).arg("--").arg(&python);
        }
        command
            .args(["-m", "pytest", "-q"])
            .env("SERVER", server.to_string())
            .env("TESTS", tests.to_string());
        anyhow::Ok(command)
    };
    let time = |mut command: Command, passed: usize| {
        let clock = Instant::now();
        let printed = output(&mut command)?;
        ensure!(printed.contains(&format!("{passed} passed")), "not all tests ran: {printed:.600}");
        Ok(clock.elapsed().as_secs_f64())
    };

    let live = time(pytest(&real, &[])?, tests)?;
    let recorded = time(pytest(&real, &["run"])?, tests)?;
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(time(pytest(&real, &["run", "--record", "none"])?, tests)?);
        times[1].push(time(pytest(&bare, &[])?, tests)?);
        let mut one = pytest(&real, &["run", "--record", "none"])?;
        one.arg("test_calls.py::test_echo[0]");
        times[2].push(time(one, 1)?);
    }
    let [replayed, floor, one] = times.map(median);

    let shard = format!("1/{}", tests.div_ceil(CELLS));
    let swept =
        output(&mut pytest(&real, &["sweep", "--fault", "tool-error", "--shard", &shard, "--json"])?)?;
    let swept: Value = serde_json::from_str(&swept)?;
    let cells = swept["cells"].as_array().filter(|cells| !cells.is_empty()).context("no cell ran")?;
    ensure!(cells.iter().all(|cell| cell["status"] == "failed"), "a fault did not fail its test");
    let cell = median(cells.iter().filter_map(|cell| cell["duration_ms"].as_f64())) / 1000.0;

    Ok(vec![
        (format!("Replay of {tests} tests, each with its own Python server"), replayed, live, "live"),
        ("The same".into(), replayed, floor, "live, with the bare server"),
        ("Recording them".into(), recorded, live, "live"),
        ("One cell of their `sweep`".into(), cell, one, "replay of one test"),
    ])
}

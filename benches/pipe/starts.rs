//! What a start costs under `run`: that of a replayed server, and that of a process which starts none.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::arena::{Arena, RUN, SERVER, installed};
use crate::client::{Client, Wire};
use crate::suite::{Figure, output, python};
use crate::table::{median, thousands};

/// Plays a test suite that starts the server for each call. Prints the median time to a first answer.
pub(crate) fn start_servers(count: usize) -> Result<()> {
    let mut times = Vec::new();
    for n in 0..count {
        let clock = Instant::now();
        let mut server = Command::new(SERVER[0])
            .args(&SERVER[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let pipes = server.stdin.take().zip(server.stdout.take()).context("it has no pipes")?;
        let mut client = Client::greet(Wire::stdio(pipes), 256)?;
        client.list()?;
        client.ask("echo", &json!({"n": n}))?;
        times.push(clock.elapsed().as_secs_f64());
        drop(client);
        ensure!(server.wait()?.success(), "the server failed");
    }
    println!("{}", median(times));
    Ok(())
}

/// Prints the median time that `program` takes as it is, and then without the hooks, in turns.
pub(crate) fn start_programs(program: &[String], rounds: usize) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..2 * rounds {
        let mut command = Command::new(&program[0]);
        if turn % 2 == 1 {
            command.env_remove("PYTHONPATH").env_remove("NODE_OPTIONS");
        }
        // Containers often set these, and either makes a start far slower than the default.
        command.env_remove("NODE_EXTRA_CA_CERTS").env_remove("PYTHONDONTWRITEBYTECODE");
        let clock = Instant::now();
        ensure!(command.args(&program[1..]).status()?.success(), "{} failed", program[0]);
        times[turn % 2].push(clock.elapsed().as_secs_f64());
    }
    println!("{}", json!(times.map(median)));
    Ok(())
}

pub(crate) fn of_servers(arena: &Arena, rounds: usize, shrink: usize) -> Result<Vec<Figure>> {
    let sizes = [1, 1_000_usize.div_ceil(shrink)];
    let folders = [arena.folder()?, arena.folder()?];
    let run = |which: usize, mode: &str, starts: usize| -> Result<f64> {
        let mut command = arena.in_project(folders[which].path(), arena.mcpreel())?;
        command.args(RUN).args(["--record", mode, "--"]).arg(arena.own());
        Ok(output(command.args(["--starts", &starts.to_string()]))?.trim().parse()?)
    };
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for (which, sessions) in sizes.into_iter().enumerate() {
        run(which, "once", sessions)?;
    }
    // One start in each run, since the smaller cassette has an answer for no more.
    for _ in 0..2 * rounds {
        times[0].push(run(0, "none", 1)?);
        times[1].push(run(1, "none", 1)?);
        let mut bare = arena.in_project(folders[0].path(), arena.own())?;
        times[2].push(output(bare.args(["--starts", "1"]))?.trim().parse()?);
    }
    let [one, many, bare] = times.map(median);
    let title = format!(
        "A replayed server's start to its first call, with {} sessions recorded",
        thousands(sizes[1])
    );
    Ok(vec![(title, many, bare, "bare server"), ("The same".into(), many, one, "with one session")])
}

pub(crate) fn of_programs(arena: &Arena, rounds: usize) -> Result<Vec<Figure>> {
    const LOADS: &str = "require('child_process'); require('fs/promises');";
    let node = installed("node").context("there is no `node`; `benches/peers` installs it")?;
    let programs = [
        ("Python that does nothing", python()?, "program.py", ""),
        ("Python that imports `asyncio` and `tempfile`", python()?, "program.py", "import asyncio, tempfile"),
        ("Node that does nothing", node.clone(), "program.cjs", ""),
        ("Node that loads `child_process` and `fs/promises`", node, "program.cjs", LOADS),
    ];
    let mut figures = Vec::new();
    for (title, program, file, text) in programs {
        let folder = arena.folder()?;
        fs::write(folder.path().join(file), text)?;
        let mut command = arena.in_project(folder.path(), arena.mcpreel())?;
        command.args(["run", "--"]).arg(arena.own()).args(["--rounds", &(2 * rounds).to_string()]);
        // A run in which no server is reached fails, so its status says nothing here.
        let printed = command.arg("--time").arg(program).arg("--time").arg(file).output()?;
        let [hooked, plain] = serde_json::from_slice(&printed.stdout)
            .with_context(|| String::from_utf8_lossy(&printed.stderr).into_owned())?;
        figures.push((format!("The start of {title}, under the hooks"), hooked, plain, "without them"));
    }
    Ok(figures)
}

//! What a long audit trail costs its keeper: 90 daily segments with a million calls in all.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use mcpreel_cassettes::audit::{self, Policy, Segment};
use mcpreel_cassettes::{Appender, Caller, End, Event, Frame, Header, Recorder, Redaction, Redactor, Side};

use crate::table::{bytes, print_headings, print_row, seconds, thousands};

pub(crate) const NAME: &str = "trail";

const DAYS: i64 = 90;
const SESSIONS_A_DAY: i64 = 24;
/// 2026-01-01, in seconds.
const START: i64 = 1_767_225_600;

static NOW: AtomicI64 = AtomicI64::new(START);

fn clock() -> Timestamp {
    Timestamp::from_second(NOW.load(Relaxed)).unwrap_or_default()
}

pub(crate) fn print(binary: &Path, folder: &Path, shrink: usize) -> Result<()> {
    let calls = 1_000_000_usize.div_ceil(shrink);
    generate(folder, calls.div_ceil((DAYS * SESSIONS_A_DAY) as usize))?;
    let closed = Segment::all(&folder.join("logs/a.jsonl"))?;
    let day = closed.get(44).context("the trail has too few segments")?.path.to_string_lossy();
    print_headings(&[&format!("{DAYS} segments, {} calls", thousands(calls)), "Best time of 3", "Memory"]);
    let window = ["--since", "2026-02-14", "--until", "2026-02-15"];
    let commands: [(&str, &[&str]); 6] = [
        ("`audit verify` of all", &["audit", "verify", "logs", "--key", "key.pub"]),
        ("`audit verify` of one segment", &["audit", "verify", &day, "--key", "key.pub"]),
        ("`stats` of one day of the folder", &[&["stats", "logs"], &window[..]].concat()),
        ("`stats` of that day's segment", &["stats", &day]),
        ("`export` of one day of the folder", &[&["export", "logs"], &window[..]].concat()),
        ("`export` of that day's segment", &["export", &day]),
    ];
    for (title, args) in commands {
        let runs = (0..3).map(|_| measure(Command::new(binary).args(args).current_dir(folder)));
        let (time, memory) =
            runs.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|(time, _)| *time).unwrap_or_default();
        print_row(&[title.to_owned(), seconds(time.as_secs_f64()), bytes(memory)]);
    }
    Ok(())
}

fn generate(folder: &Path, calls_a_session: usize) -> Result<()> {
    audit::generate_key(&folder.join("key"))?;
    let policy = Policy { key: Some(folder.join("key")), rotate: "1d".parse()?, clock, ..Policy::default() };
    let appender = Arc::new(Appender::open_audit(&folder.join("logs/a.jsonl"), policy)?);
    let redactor = Redactor::new(Redaction { off: true, ..Redaction::default() });
    for session in 0..DAYS * SESSIONS_A_DAY {
        NOW.store(START + session * 86_400 / SESSIONS_A_DAY, Relaxed);
        let caller = Caller { name: Some(format!("caller{}", session % 7)), ..Caller::default() };
        let header = Header { started: Some(clock()), caller: Some(caller), ..Header::default() };
        let mut recorder = Recorder::new(appender.clone(), redactor.clone());
        recorder.write(0.0, &Event::Start(Box::new(header)))?;
        for id in 0..calls_a_session {
            let request = format!(
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"find","arguments":{{"n":{id}}}}}}}"#
            );
            let response = format!(
                r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":"found {id}"}}]}}}}"#
            );
            recorder.write(id as f64 * 1000.0, &Event::Message(Side::Client, Frame::new(request)))?;
            recorder.write(id as f64 * 1000.0 + 5.0, &Event::Message(Side::Server, Frame::new(response)))?;
        }
        recorder.write(calls_a_session as f64 * 1000.0, &Event::End(End::default()))?;
    }
    Ok(())
}

/// The time until it ends, and the last peak of its memory that was seen.
fn measure(command: &mut Command) -> Result<(Duration, f64)> {
    let (start, mut memory) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        memory = peak.map_or(memory, |kibibytes: f64| kibibytes * 1024.0);
        std::thread::sleep(Duration::from_millis(1));
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok((start.elapsed(), memory))
}

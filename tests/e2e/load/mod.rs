//! Many clients, many kills, and peers that misbehave. Each is bounded in count and in time.
//!
//! The long ones run with `cargo test --workspace --test e2e -- --ignored`.
#![cfg(target_os = "linux")]

mod crowd;
mod kills;
mod pressure;

use std::fs;

use crate::support::*;

/// The most memory that a process has had at any time, in MiB.
fn peak_memory(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

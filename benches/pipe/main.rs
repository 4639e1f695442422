//! What mcpreel costs: in a whole suite, for each call beside the floors and the peers, and as its input grows.
//!
//! `cargo bench --profile dist` prints Markdown tables. `benches/peers` installs what it compares with. `MCPREEL_BIN`
//! names another mcpreel binary to measure, `MCPREEL_OTHER_BIN` a second one to measure beside it, and `MCPREEL_PYTHON`
//! another Python. Linux only.

#[cfg(target_os = "linux")]
#[path = "parts.rs"]
mod parts;

#[cfg(target_os = "linux")]
use parts::*;

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the benchmark runs only on Linux");
}

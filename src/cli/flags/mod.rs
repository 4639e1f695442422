//! Groups of flags that mean the same in every command, each with what it does for those commands.

mod collector;
mod compare;
mod filter;
mod listen;
pub(super) mod read;
mod report;
mod serve;
mod server;
mod settings;
mod suite;

use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
pub(super) use collector::CollectorArgs;
pub(super) use compare::{CompareArgs, StrictnessArgs};
use listen::ListenArgs;
use mcpreel_cassettes::Period;
use mcpreel_harness::Mode;
pub(super) use report::ReportArgs;
pub(super) use serve::ServeArgs;
pub(super) use server::ServerArgs;
pub(super) use settings::{
    AuditArgs, ErrorArgs, FaultArgs, IgnoreArgs, LimitArgs, MatchArgs, ReadOnlyArgs, RedactArgs, ReplayArgs,
    SettingsArgs, StubArgs, TrailArgs,
};
pub(super) use suite::SuiteArgs;

pub(super) fn mode() -> impl TypedValueParser<Value = Mode> {
    let modes = [
        ("none", "Never; the default when CI is set"),
        ("once", "If there is no cassette; the default"),
        ("new", "Send misses to the live server, and append them"),
        ("all", "Record again, and replace the cassette"),
    ];
    PossibleValuesParser::new(modes.map(|(name, help)| PossibleValue::new(name).help(help)))
        .try_map(|name| name.parse())
}

/// A length of time above zero, such as `90s` or `2h`.
pub(super) fn time(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().map(|Period(time)| time);
    time.filter(|time| !time.is_zero()).ok_or("give a time with its unit, such as 500ms, 90s or 2h")
}

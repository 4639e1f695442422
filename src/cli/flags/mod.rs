//! Groups of flags that mean the same in every command, each with what it does for those commands.

mod comparing;
mod listening;
mod reaching;
pub(super) mod reading;
mod reporting;
mod sending;
mod serving;
mod testing;
mod twins;

use std::time::Duration;

pub(super) use comparing::Comparing;
use listening::Listening;
use mcpreel_cassettes::Period;
pub(super) use reaching::Reaching;
pub(super) use reporting::Reporting;
pub(super) use sending::Sending;
pub(super) use serving::Serving;
pub(super) use testing::Testing;
pub(super) use twins::{
    Auditing, Breaking, Ignoring, Judging, Limiting, Loosening, Redacting, Replaying, SettingsFile,
};

/// A length of time above zero, such as `90s` or `2h`.
pub(super) fn time(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().map(|Period(time)| time);
    time.filter(|time| !time.is_zero()).ok_or("give a time with its unit, such as 500ms, 90s or 2h")
}

//! How a trail is written: its key, and when its segments are closed and removed.

use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use jiff::Timestamp;

use crate::{Period, SyntaxError};

#[derive(Clone, Debug)]
pub struct Policy {
    /// The file with the private key that signs the seals.
    pub key: Option<PathBuf>,
    pub sync: bool,
    pub rotate: Rotation,
    /// A segment is removed once its last line is this old.
    pub retain: Option<Duration>,
    /// Tests and the benchmark let days pass with another.
    pub clock: fn() -> Timestamp,
}

impl Default for Policy {
    fn default() -> Self {
        Self { key: None, sync: false, rotate: Rotation::default(), retain: None, clock: Timestamp::now }
    }
}

/// When a segment is closed: `1d`, `100MiB`, or whichever comes first of `1d,100MiB`. The default is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rotation {
    seconds: Option<i64>,
    bytes: Option<u64>,
}

impl Rotation {
    const UNITS: [(&str, u64); 8] = [
        ("GiB", 1 << 30),
        ("GB", 1_000_000_000),
        ("MiB", 1 << 20),
        ("MB", 1_000_000),
        ("KiB", 1 << 10),
        ("kB", 1000),
        ("B", 1),
        ("", 1),
    ];

    pub(super) fn is_never(self) -> bool {
        self == Self::default()
    }

    pub fn period(self) -> Option<Duration> {
        self.seconds.map(|seconds| Duration::from_secs(seconds as u64))
    }

    /// When the period ends in which a segment started. Periods are counted from a Monday at 00:00 UTC, so that
    /// all recorders agree, and days and weeks are those of the calendar.
    pub(super) fn deadline(self, started: Timestamp) -> Option<Timestamp> {
        const A_MONDAY: i64 = 4 * 86_400;
        let (period, second) = (self.seconds?, started.as_second());
        Timestamp::from_second(second - (second - A_MONDAY).rem_euclid(period) + period).ok()
    }

    pub(super) fn is_full(self, length: u64) -> bool {
        self.bytes.is_some_and(|most| length >= most)
    }
}

impl FromStr for Rotation {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut rotation = Self::default();
        for part in text.split(',').map(str::trim) {
            let (digits, unit) =
                part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
            let factor = Self::UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
            let bytes = factor.and_then(|(_, factor)| factor.checked_mul(digits.parse().ok()?));
            // `100M` could be a size or a time.
            let period = part.parse().ok().filter(|_| unit != "M");
            match (bytes, period) {
                (Some(1000..), _) if rotation.bytes.is_none() => rotation.bytes = bytes,
                (None, Some(Period(time))) if time.as_secs() > 0 && rotation.seconds.is_none() => {
                    rotation.seconds = Some(time.as_secs() as i64);
                }
                _ => {
                    let why = "give a time of at least 1s, a size of at least 1kB, or both: 1d, 100MiB or 1d,100MiB";
                    return Err(SyntaxError(why.into()));
                }
            }
        }
        Ok(rotation)
    }
}

impl fmt::Display for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = self.period().map(|time| Period(time).exactly());
        let size = self.bytes.and_then(|bytes| {
            let (name, factor) = Self::UNITS.into_iter().find(|(_, factor)| bytes.is_multiple_of(*factor))?;
            Some(format!("{}{name}", bytes / factor))
        });
        f.write_str(&time.into_iter().chain(size).collect::<Vec<_>>().join(","))
    }
}

crate::serde_as_text!(Rotation);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_is_spelt_as_it_is_read() {
        for text in ["1d", "90m", "100MiB", "2GB", "7d,1001B"] {
            assert_eq!(text.parse::<Rotation>().unwrap().to_string(), text);
        }
        for text in ["", "1", "100M", "500ms", "1d,2d", "daily", "-1d", "99999999999GiB"] {
            assert!(text.parse::<Rotation>().is_err(), "{text}");
        }
    }

    #[test]
    fn periods_end_with_the_calendar() {
        let started = "2026-03-04T10:20:30Z".parse().unwrap();
        for (period, end) in [("1h", "03-04T11"), ("1d", "03-05T00"), ("7d", "03-09T00")] {
            let deadline = period.parse::<Rotation>().unwrap().deadline(started).unwrap();
            assert_eq!(deadline.to_string(), format!("2026-{end}:00:00Z"));
        }
    }
}

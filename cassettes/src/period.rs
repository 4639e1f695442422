//! A length of time, as people write it.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{Span, SpanRelativeTo};

use crate::SyntaxError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl Period {
    /// Keeps every deadline within what a clock can hold.
    const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

    /// Whatever number a cassette gives, this is a time.
    pub fn from_ms(ms: f64) -> Self {
        Self(Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default().min(Self::LONGEST))
    }

    /// Its whole seconds, in the largest unit that needs no rounding.
    pub fn exactly(self) -> String {
        let (seconds, units) = (self.0.as_secs(), [("d", 86_400), ("h", 3600), ("m", 60)]);
        let (unit, size) =
            units.into_iter().find(|(_, size)| seconds.is_multiple_of(*size)).unwrap_or(("s", 1));
        format!("{}{unit}", seconds / size)
    }
}

impl FromStr for Period {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let signed =
            text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let period = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
        period.map(|period| Self(period.min(Self::LONGEST))).ok_or_else(|| {
            SyntaxError(format!(
                "`{text}` is not a length of time; write one like 250ms, 10s, 5m, 12h or 30d"
            ))
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ms = self.0.as_secs_f64() * 1000.0;
        let units = [("d", 86_400_000.0), ("h", 3_600_000.0), ("m", 60_000.0), ("s", 1000.0)];
        let (unit, size) = units.into_iter().find(|(_, size)| ms >= *size).unwrap_or(("ms", 1.0));
        write!(f, "{}{unit}", (ms / size * 100.0).round() / 100.0)
    }
}

crate::serde_as_text!(Period);

//! Values of settings that have a spelling of their own.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// What `run` keeps a cassette for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scoping {
    Test,
    Suite,
}

/// A number of bytes: `65536`, `512KiB`, `64MiB`.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // So that a message still fits on a line of a cassette when it must be stored as base64.
        const LARGEST: usize = 512 << 20;
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let factor = match &*unit.trim().to_ascii_lowercase() {
            "" | "b" => Some(1),
            "kb" => Some(1000),
            "mb" => Some(1_000_000),
            "k" | "kib" => Some(1 << 10),
            "m" | "mib" => Some(1 << 20),
            _ => None,
        };
        let bytes =
            factor.zip(digits.parse().ok()).and_then(|(factor, count)| usize::checked_mul(factor, count));
        bytes
            .filter(|bytes| (1..=LARGEST).contains(bytes))
            .map(Self)
            .ok_or("give a size up to 512MiB, such as 65536, 512KiB or 128MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How many times as long as the recording a replay takes.
#[derive(Clone, Copy, Debug)]
pub struct Pace(pub f64);

impl FromStr for Pace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
        factor.map(Self).ok_or("give a factor: 1 is the recorded timing, 0.5 takes half as long")
    }
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

mcpreel_cassettes::serde_as_text!(Size);
mcpreel_cassettes::serde_as_text!(Pace);

//! Tests of the crate through its public interface. The property tests are seeded.

mod audit;
mod format;
mod framing;
mod json;
mod recognition;
mod redaction;
mod rotation;
mod selectors;
mod staging;
mod support;

//! Functions from cassettes to reports.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.

pub mod drift;
pub mod read;

/// By nearest rank, so it is always a value that was measured.
fn percentile<T: Copy>(sorted: &[T], percent: usize) -> Option<T> {
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}

//! Functions from cassettes to reports.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.

pub mod drift;
pub mod read;

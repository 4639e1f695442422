//! Changes cassettes on disk: appends sessions, redacts again, and replaces one with another.

mod append;
mod carry;
mod record;
mod rescan;
mod staging;
mod summary;

pub use append::Appender;
pub use record::Recorder;
pub use rescan::{Row, rescan};
pub use staging::{Commit, Staging, hide_late_secrets};

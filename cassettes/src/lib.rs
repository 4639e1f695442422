//! Frames, the cassette format, selectors and redaction.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.
//!
//! Messages are never parsed into a tree and written again. A [`Frame`] keeps the bytes that a peer
//! sent, [`json::Json`] looks into them, and every change is a splice.

pub mod audit;
mod caller;
mod calls;
mod encoded;
mod envelope;
mod error;
mod event;
mod file;
mod format;
mod frame;
mod id;
mod ignore;
pub mod import;
pub mod json;
mod lines;
mod made_up;
pub mod mcp;
mod period;
pub mod placeholder;
mod redact;
mod secret_argument;
mod selector;
pub mod sse;
mod syntax;
pub mod text;
pub mod volatile;

pub use caller::{Caller, Label};
pub use calls::{Call, Calls, Pending};
pub use encoded::Encoded;
pub use envelope::Kind;
pub use error::{Error, TooLong};
pub use event::{End, Event, FaultNote, Header, Line, Repeat, Side};
pub use file::{Appender, Commit, Recorder, Row, Staging, hide_late_secrets, rescan};
pub use format::{Reader, Store, Torn, Unpacked, is_packed, open, open_unpacked};
pub use frame::{Frame, Http};
pub use id::Id;
pub use lines::Lines;
pub use made_up::{MadeUp, Renames, made_up};
pub use period::Period;
pub use redact::{Needles, Redaction, Redactor, Rule, SharedNames, Var, is_secret_name, settings_in};
pub use secret_argument::SecretArgument;
pub use selector::Selector;
pub use syntax::SyntaxError;

/// Locks a mutex, even if a thread panicked while it held it.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

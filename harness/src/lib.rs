//! What a server under test is, and what becomes of it.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.
//!
//! Every command that serves a client opens a [`Server`]. That applies the [`Settings`] and the record
//! [`Mode`], gives out pipelines, and at the end commits or abandons its [`Recording`]. `docs/architecture.md`
//! shows how a test's call gets there.

mod mode;
mod recording;
mod server;
mod settings;
pub mod stubs;

pub use mode::{Action, Mode};
pub use recording::Recording;
pub use server::{Caller, Server, Start};
pub use settings::{Pace, Scoping, Settings, Size};

#[cfg(feature = "suites")]
mod channel;
#[cfg(feature = "suites")]
pub mod config;
#[cfg(feature = "suites")]
pub mod files;
#[cfg(feature = "suites")]
pub mod fixture;
#[cfg(feature = "suites")]
mod fleet;
#[cfg(feature = "suites")]
mod folder;
#[cfg(feature = "suites")]
mod naming;
#[cfg(feature = "suites")]
mod platform;
#[cfg(feature = "suites")]
pub mod run;
#[cfg(feature = "suites")]
pub mod spec;

#[cfg(feature = "suites")]
pub use channel::StandIn;
#[cfg(feature = "suites")]
pub use settings::StubFile;

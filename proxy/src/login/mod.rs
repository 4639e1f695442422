//! mcpreel as an OAuth client: signing in, keeping what came of it, and renewing it.
//!
//! Only `mcpreel login` talks to the user. A [`crate::Remote`] finds the stored login of its URL by itself.

mod advice;
#[cfg(feature = "login")]
mod browser;
mod cache;
mod request;
#[cfg(feature = "login")]
mod sign_in;
mod store;
mod token;

pub(crate) use advice::Advice;
pub use advice::command;
pub(crate) use cache::{LoginCache, UsedTokens};
#[cfg(feature = "login")]
pub use sign_in::{SignIn, sign_in};
pub use store::{Login, Store};

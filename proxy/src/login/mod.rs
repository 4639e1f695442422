//! mcpreel as an OAuth client: signing in, keeping what came of it, and renewing it.
//!
//! Only `mcpreel login` talks to the user. A [`crate::Remote`] finds the stored login of its URL by itself.

#[cfg(feature = "login")]
mod browser;
mod keeper;
mod request;
#[cfg(feature = "login")]
mod sign_in;
mod store;
mod token;

pub(crate) use keeper::{Advice, Keeper, UsedTokens};
use mcpreel_cassettes::text::shell_word;
#[cfg(feature = "login")]
pub use sign_in::{SignIn, sign_in};
pub use store::{Login, Store};

use crate::Remote;

/// The command that signs in to a server, for a message.
pub fn command(remote: &Remote) -> String {
    format!("mcpreel login {}", shell_word(&remote.address()))
}

//! A port in place of stdio.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use mcpreel_proxy::{Access, Address, Listen};

use super::time;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Listening")]
pub(super) struct ListenArgs {
    /// Serve HTTP and WebSocket at /mcp and legacy SSE at /sse, and not stdio. 0 takes any free port
    #[arg(long, value_name = "[HOST:]PORT")]
    listen: Option<Address>,
    /// Admit the web page at ORIGIN, such as http://localhost:6274
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    /// Demand this of every client, as a bearer token or as ?token=. Needed beyond loopback
    #[arg(long, value_name = "TOKEN", env = "MCPREEL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Demand a token from this file of `mcpreel audit token`, and keep each caller to its own sessions
    #[arg(long, value_name = "FILE", requires = "listen")]
    tokens: Option<PathBuf>,
    /// Take each caller's name from this header, which a gateway sets, such as X-Forwarded-User
    #[arg(long, value_name = "NAME", requires = "listen", conflicts_with = "tokens")]
    caller_header: Option<String>,
    /// Admit requests that a gateway, such as nginx or Caddy, forwards under this name
    #[arg(long, value_name = "HOST", requires = "listen")]
    allow_host: Vec<String>,
    /// Switch off the routes under /_mcpreel/, which set faults and list everyone's calls
    #[arg(long, requires = "listen")]
    no_control: bool,
    /// End a session that has been idle for this long [default: 30m]
    #[arg(long, value_name = "TIME", requires = "listen", value_parser = time)]
    idle_timeout: Option<Duration>,
    /// Refuse sessions beyond this many [default: 1000]
    #[arg(long, value_name = "N", requires = "listen")]
    max_sessions: Option<NonZeroUsize>,
}

impl ListenArgs {
    /// `None` for stdio.
    pub(super) fn listen(&self) -> Option<Listen> {
        let default = Listen::default();
        Some(Listen {
            address: self.listen?,
            access: Access {
                origins: self.allow_origin.clone(),
                hosts: self.allow_host.clone(),
                token: self.token.clone(),
                tokens: self.tokens.clone(),
                caller_header: self.caller_header.clone(),
                no_control: self.no_control,
            },
            idle_timeout: self.idle_timeout.unwrap_or(default.idle_timeout),
            max_sessions: self.max_sessions.map_or(default.max_sessions, NonZeroUsize::get),
        })
    }
}

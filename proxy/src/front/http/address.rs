//! Where to listen.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

/// `[HOST:]PORT`. The host is loopback unless it is given.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub SocketAddr);

impl Default for Address {
    fn default() -> Self {
        Self((Ipv4Addr::LOCALHOST, 0).into())
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
        let address = port
            .map(|port| (Ipv4Addr::LOCALHOST, port).into())
            .ok()
            .or_else(|| text.to_socket_addrs().ok()?.next());
        address.map(Self).ok_or("give a port, or HOST:PORT, such as 8080, 0 for any free port, or [::1]:8080")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

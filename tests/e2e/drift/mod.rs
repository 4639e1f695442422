//! The commands that keep cassettes true to their servers.

//! What differs between operating systems in the harness. The pipeline has a module of its own for that.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::*;

/// The TCP ports on which something listens now.
#[cfg(not(target_os = "linux"))]
pub(crate) fn listening_ports() -> Vec<u16> {
    let table =
        std::process::Command::new("netstat").arg("-an").output().map(|it| it.stdout).unwrap_or_default();
    // The state's name is translated on Windows, so a listener is known by its lack of a peer.
    let port = |line: &str| {
        let mut addresses = line.split_whitespace().filter(|word| word.contains([':', '.']));
        let (own, peer) = (addresses.next()?, addresses.next()?);
        let is_listener =
            line.trim_start().to_lowercase().starts_with("tcp") && (peer == "*.*" || peer.ends_with(":0"));
        own.rsplit([':', '.']).next().filter(|_| is_listener)?.parse().ok()
    };
    String::from_utf8_lossy(&table).lines().filter_map(port).collect()
}

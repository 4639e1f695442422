//! The floor for a proxy that listens.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::Transport;

/// Makes nginx a keep-alive reverse proxy in one process, and returns its address.
pub(crate) fn configure(
    nginx: &mut Command,
    transport: Transport,
    upstream: SocketAddr,
    folder: &Path,
) -> Result<SocketAddr> {
    // nginx cannot pick a free port, but it takes over the sockets that $NGINX lists.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    nginx.stdin(OwnedFd::from(listener)).env("NGINX", "0;");

    let here = folder.display();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!(r#"{kind}_temp_path "{here}/{kind}";"#))
        .concat();
    let connection = if transport == Transport::Ws { "upgrade" } else { "" };
    // `user` changes no rights in a single process, but its default may name a group that does not exist.
    let config = format!(
        r#"daemon off; master_process off; user root root; pid "{here}/pid"; error_log stderr;
        events {{ worker_connections 1024; }}
        http {{
            access_log off; keepalive_requests 1000000; {temporary}
            upstream fill {{ server {upstream}; keepalive 128; keepalive_requests 1000000; }}
            server {{
                listen {address};
                location / {{
                    proxy_pass http://fill;
                    proxy_http_version 1.1;
                    proxy_set_header Upgrade $http_upgrade;
                    proxy_set_header Connection "{connection}";
                }}
            }}
        }}"#
    );
    let path = folder.join("nginx.conf");
    fs::write(&path, config)?;
    nginx.arg("-c").arg(path);
    Ok(address)
}

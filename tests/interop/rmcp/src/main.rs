//! The official Rust SDK as a peer for the interop tests: a scripted client, and a server with
//! everything that the official conformance suite calls.
#![expect(deprecated, reason = "sampling, roots and logging are deprecated, and still on the wire")]

mod client;
mod server;

use anyhow::bail;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // rmcp hands each notification to a new task. As a task itself, the client queues behind
        // those, and so sees a call's progress before its result.
        ["client"] => tokio::spawn(client::run()).await?,
        ["server", "--listen", port] => server::serve_http(port.parse()?).await,
        _ => bail!("usage: rmcp-peer client < JOB | rmcp-peer server --listen PORT"),
    }
}

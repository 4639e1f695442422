//! Replays a recorded Model Context Protocol server inside a `#[tokio::test]`, and breaks it on purpose.
//!
//! Record a cassette with the `mcpreel` command, which this package also holds. A [`Replay`] then says
//! how to play it, a [`Server`] serves any number of clients, in memory or on a port, and the
//! [`Verdict`] tells how that went.
//!
//! ```
//! use rmcp::{ServiceExt, model::CallToolRequestParams};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = mcpreel::Replay::new("tests/cassettes/queue.jsonl").fault("error,first=1").start()?;
//! let client = ().serve(server.connect()).await?;
//!
//! let call = CallToolRequestParams::new("describe_job").with_arguments(rmcp::object!({"job": "squares"}));
//! assert!(client.call_tool(call.clone()).await.is_err());
//! assert!(client.call_tool(call).await.is_ok());
//!
//! let verdict = server.finish();
//! assert!(verdict.is_ok(), "{verdict}");
//! assert_eq!(verdict.calls.len(), 2);
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod library;

pub use library::{Answer, Call, Error, Replay, Server, Stub, Verdict};

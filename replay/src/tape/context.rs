//! How a request was asked, as opposed to what it asked.

use mcpreel_cassettes::{Frame, json::Json, mcp};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What a client said of itself in `initialize`.
#[derive(Default)]
pub(crate) struct Handshake {
    capabilities: Vec<u8>,
    digest: u64,
}

impl Handshake {
    pub(crate) fn of(initialize: &Frame) -> Self {
        let capabilities = initialize.param("capabilities");
        let digest = chain(0, [initialize.param("protocolVersion"), capabilities]);
        Self { capabilities: capabilities.map(Json::canonical).unwrap_or_default(), digest }
    }

    /// Whether the client can take a request that needs this capability. One that skipped the
    /// handshake has not said that it cannot.
    pub(crate) fn allows(&self, capability: &str) -> bool {
        Json::parse(&self.capabilities).is_none_or(|declared| declared.get(capability).is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    digest: u32,
    pub(crate) is_stateless: bool,
}

impl Context {
    pub(crate) fn of(request: &Frame, handshake: &Handshake) -> Self {
        let is_stateless = request.is_stateless();
        let mut digest = handshake.digest;
        if is_stateless {
            let keys = [mcp::PROTOCOL_VERSION, mcp::CLIENT_CAPABILITIES, mcp::LOG_LEVEL];
            let meta = request.param("_meta");
            digest = chain(1, keys.map(|key| meta?.get(key)));
        }
        // What HTTP refused for lack of a header does not concern a transport that has none.
        digest ^= u64::from(request.exchange.is_some());
        for (name, value) in request.http.iter().flat_map(|http| &http.headers) {
            // Credentials are not stored, so all that can be compared is whether there were any.
            let value = if name == "authorization" { "" } else { value };
            if name == "authorization" || name.starts_with("mcp-") {
                digest = xxh3_64_with_seed(value.as_bytes(), xxh3_64_with_seed(name.as_bytes(), digest));
            }
        }
        Self { digest: digest as u32, is_stateless }
    }

    /// A context like this one that no request has.
    pub(crate) fn unmatchable(self) -> Self {
        Self { digest: !self.digest, ..self }
    }

    /// 0 for the same context, 1 for another of the same era, else 2.
    pub(crate) fn distance(self, other: Self) -> u8 {
        u8::from(self != other) + u8::from(self.is_stateless != other.is_stateless)
    }
}

fn chain<const N: usize>(seed: u64, values: [Option<Json>; N]) -> u64 {
    values
        .iter()
        .fold(seed, |seed, value| xxh3_64_with_seed(&value.map(Json::canonical).unwrap_or_default(), seed))
}

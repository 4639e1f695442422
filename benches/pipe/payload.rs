//! What the text of a result is made of.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

/// About how long every text but prose is.
pub(crate) const LARGE: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub(crate) enum Payload {
    #[default]
    Prose,
    Code,
    Json,
    Base64,
}

/// A text as it is, and as it stands inside a JSON string.
pub(crate) struct Text {
    plain: String,
    escaped: String,
}

impl Text {
    fn new(plain: String) -> Self {
        Self { escaped: escape(&plain), plain }
    }
}

fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl Payload {
    /// The text of the answer to call `n`, in two parts. Only prose is cut to `bytes`.
    pub(crate) fn text(self, n: usize, bytes: usize) -> (String, &'static str) {
        let start = if self == Self::Json { format!(r#"{{"n":{n},"rows":"#) } else { format!("{n}: ") };
        let rest = self.large().map_or_else(|| prose(bytes - start.len()), |text| &text.plain);
        (start, rest)
    }

    /// The same, for the inside of a JSON string.
    pub(crate) fn escaped(self, n: usize, bytes: usize) -> (String, &'static str) {
        let (start, rest) = self.text(n, bytes);
        match self.large() {
            Some(text) => (escape(&start), &text.escaped),
            None => (start, rest),
        }
    }

    fn large(self) -> Option<&'static Text> {
        static CODE: LazyLock<Text> = LazyLock::new(|| Text::new(code()));
        static JSON: LazyLock<Text> = LazyLock::new(|| Text::new(rows()));
        static BASE64: LazyLock<Text> = LazyLock::new(|| Text::new(image()));
        match self {
            Self::Prose => None,
            Self::Code => Some(&CODE),
            Self::Json => Some(&JSON),
            Self::Base64 => Some(&BASE64),
        }
    }
}

fn prose(bytes: usize) -> &'static str {
    static PROSE: LazyLock<String> =
        LazyLock::new(|| "The quick brown fox jumps over the lazy dog, and asks for more. ".repeat(32));
    static LONG: LazyLock<String> = LazyLock::new(|| PROSE.repeat(512));
    PROSE.get(..bytes).unwrap_or_else(|| &LONG[..bytes])
}

/// This benchmark's own Rust, and after each file some Python that handles credentials and holds none.
fn code() -> String {
    const SIGN_IN: &str = r#"
def sign_in(settings: Settings, password: str) -> str:
    """Exchanges a password for an access token."""
    headers = {"Authorization": f"Bearer {settings.api_key}"}
    reply = post("https://example.com/oauth/token", headers=headers, password=password)
    token = reply.json()["access_token"]
    return token
"#;
    let files = [include_str!("client.rs"), include_str!("contest.rs"), include_str!("process.rs")];
    let all = files.map(|file| [file, SIGN_IN].concat()).concat();
    all.repeat(LARGE / all.len())
}

/// A table, and the end of the object that holds it. One row in a hundred has an `ssn`.
fn rows() -> String {
    let row = |n: usize| {
        let mut row = json!({"id": n, "name": format!("Customer {n}"), "city": "Lisbon", "active": !n.is_multiple_of(3),
                             "tags": ["retail", "north"], "balance": n * 37 % 1000});
        if n.is_multiple_of(100) {
            row["ssn"] = format!("900-55-{n:04}").into();
        }
        row
    };
    format!("{}}}", (0..LARGE / 104).map(row).collect::<Value>())
}

fn image() -> String {
    let noise = (0..LARGE * 3 / 32).flat_map(|n| scramble(n).to_le_bytes());
    BASE64_STANDARD.encode(noise.collect::<Vec<_>>())
}

/// A number that looks random, and differs for each `n`.
pub(crate) fn scramble(n: usize) -> u64 {
    let mixed = (n as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

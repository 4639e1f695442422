//! The file of `--tokens`: a line for each token, with its caller's name and its hash.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
    time::SystemTime,
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::text::{hex, is_control_or_bidi, random_id};
use sha2::{Digest, Sha256};

use crate::{lock, tell};

/// `alice sha256:9f86…0a08 admin`
#[derive(Clone)]
pub struct Token {
    pub name: String,
    pub is_admin: bool,
    hash: String,
}

impl Token {
    /// A new token, and the line that stands for it. It is too long to guess, so a plain hash protects it.
    pub fn issue(name: &str, is_admin: bool) -> anyhow::Result<(String, String)> {
        let is_word =
            !name.contains(|c: char| c.is_whitespace() || is_control_or_bidi(c)) && !name.starts_with('#');
        ensure!(is_word && !name.is_empty(), "a caller's name is one word, such as alice or ci@example.com");
        let secret = format!("mcpreel_{}", random_id::<32>());
        let line = format!("{name} sha256:{}{}", hash(&secret), if is_admin { " admin" } else { "" });
        Ok((secret, line))
    }

    /// Each line of the file, with its token unless it is blank or a comment.
    pub fn read_all(path: &Path) -> anyhow::Result<Vec<(String, Option<Self>)>> {
        let (shown, mut lines, mut hashes) = (path.display(), Vec::new(), HashSet::new());
        ensure!(
            path.is_file(),
            "there is no file of tokens at {shown}; make one with `mcpreel audit token {shown} NAME`"
        );
        let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
        let text = String::from_utf8(bytes)
            .ok()
            .with_context(|| format!("{shown} is not in UTF-8; save it in that encoding"))?;
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let token = Self::parse(line).with_context(|| format!("{shown}, line {number}"))?;
            if let Some(token) = &token
                && !hashes.insert(token.hash.clone())
            {
                bail!("{shown}, line {number}: an earlier line has the same token; give each caller its own");
            }
            lines.push((line.to_owned(), token));
        }
        Ok(lines)
    }

    fn parse(line: &str) -> anyhow::Result<Option<Self>> {
        // No error repeats the line, in which someone may have put a token itself.
        const FORM: &str =
            "it is not `NAME sha256:HASH` or `NAME sha256:HASH admin`; `mcpreel audit token` writes these";
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let (name, hash, is_admin) = match words[..] {
            [] => return Ok(None),
            [name, hash] => (name, hash, false),
            [name, hash, "admin"] => (name, hash, true),
            _ => bail!(FORM),
        };
        let is_hash = |digits: &&str| digits.len() == 64 && digits.bytes().all(|it| it.is_ascii_hexdigit());
        let hash = hash.strip_prefix("sha256:").filter(is_hash).context(FORM)?.to_ascii_lowercase();
        Ok(Some(Self { name: name.into(), is_admin, hash }))
    }
}

fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret))
}

/// The tokens in force. The file is read again whenever it has changed.
pub(super) struct Tokens {
    path: PathBuf,
    read: Mutex<(Stamp, ByHash)>,
}

/// The time that a lookup takes can tell only of a hash, and so nothing of a token.
type ByHash = HashMap<String, Token>;

type Stamp = Option<(SystemTime, u64)>;

impl Tokens {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { path: path.to_owned(), read: Mutex::new((stamp(path), load(path)?)) })
    }

    pub(super) fn find(&self, offered: &str) -> Option<Token> {
        let (now, mut read) = (stamp(&self.path), lock(&self.read));
        if now != read.0 {
            // The change may have been meant to take a token away, so the old ones do not stay.
            let tokens =
                load(&self.path).inspect_err(|error| tell(format_args!("no token is admitted: {error:#}")));
            *read = (now, tokens.unwrap_or_default());
        }
        read.1.get(&hash(offered)).cloned()
    }
}

fn load(path: &Path) -> anyhow::Result<ByHash> {
    let tokens = Token::read_all(path)?.into_iter().filter_map(|(_, token)| token);
    Ok(tokens.map(|token| (token.hash.clone(), token)).collect())
}

fn stamp(path: &Path) -> Stamp {
    let file = fs::metadata(path).ok()?;
    Some((file.modified().ok()?, file.len()))
}

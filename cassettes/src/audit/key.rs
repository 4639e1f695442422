//! Ed25519 keys, in the PEM files of RFC 8410, which OpenSSL reads and writes too.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signature, SigningKey, VerifyingKey};

use super::link::Hex;
use crate::Error;

/// A PEM label, and the DER bytes before the key's own 32.
struct Form(&'static str, &'static [u8]);

const PRIVATE: Form =
    Form("PRIVATE KEY", b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20");
const PUBLIC: Form = Form("PUBLIC KEY", b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00");

#[derive(Clone)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let bytes = load(path, &PUBLIC, &PRIVATE, "is a private key; verify with its public key, FILE.pub")?;
        Self::named(Hex(bytes)).ok_or_else(|| no_key(path))
    }

    pub(super) fn named(name: Hex<32>) -> Option<Self> {
        VerifyingKey::from_bytes(&name.0).ok().map(Self)
    }

    pub(super) fn name(&self) -> Hex<32> {
        Hex(self.0.to_bytes())
    }

    pub(super) fn signed(&self, message: &[u8], signature: Hex<64>) -> bool {
        self.0.verify_strict(message, &Signature::from_bytes(&signature.0)).is_ok()
    }
}

pub(super) fn load_private(path: &Path) -> Result<SigningKey, Error> {
    let seed =
        load(path, &PRIVATE, &PUBLIC, "is a public key; sign with its private key, the file without .pub")?;
    Ok(SigningKey::from_bytes(&seed))
}

/// Writes a new private key that only its owner can read, and returns the path of its public key.
pub fn generate_key(path: &Path) -> Result<PathBuf, Error> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| Error::Write {
        path: path.to_owned(),
        cause: io::Error::other(error.to_string()),
    })?;
    let public = path.with_added_extension("pub");
    PRIVATE.create(path, &seed, 0o600)?;
    PUBLIC
        .create(&public, SigningKey::from_bytes(&seed).verifying_key().as_bytes(), 0o644)
        .inspect_err(|_| _ = fs::remove_file(path))?;
    Ok(public)
}

fn load(path: &Path, wanted: &Form, other: &Form, if_other: &str) -> Result<[u8; 32], Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4096).read_to_end(&mut bytes))
        .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    let text = String::from_utf8_lossy(&bytes);
    wanted.parse(&text).ok_or_else(|| match other.parse(&text) {
        Some(_) => Error::Refused { path: path.to_owned(), why: if_other.into() },
        None => no_key(path),
    })
}

fn no_key(path: &Path) -> Error {
    let why = "is not an unencrypted Ed25519 key in PEM form; make one with `mcpreel audit keygen FILE`";
    Error::Refused { path: path.to_owned(), why: why.into() }
}

impl Form {
    fn parse(&self, text: &str) -> Option<[u8; 32]> {
        let (_, rest) = text.split_once(&format!("-----BEGIN {}-----", self.0))?;
        let base64: String = rest.split_once("-----END")?.0.split_whitespace().collect();
        BASE64_STANDARD.decode(base64).ok()?.strip_prefix(self.1)?.try_into().ok()
    }

    #[cfg_attr(not(unix), expect(unused_variables))]
    fn create(&self, path: &Path, key: &[u8; 32], mode: u32) -> Result<(), Error> {
        let (label, base64) = (self.0, BASE64_STANDARD.encode([self.1, key].concat()));
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::AlreadyExists => Error::Refused {
                path: path.to_owned(),
                why: "exists, and a key is never overwritten; choose another name".into(),
            },
            _ => Error::Write { path: path.to_owned(), cause },
        };
        let mut file = options.write(true).create_new(true).open(path).map_err(failed)?;
        write!(file, "-----BEGIN {label}-----\n{base64}\n-----END {label}-----\n")
            .and_then(|()| file.sync_all())
            .inspect_err(|_| _ = fs::remove_file(path))
            .map_err(failed)
    }
}

//! Ed25519 keys, in the PEM files of RFC 8410, which OpenSSL reads and writes too.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use ed25519_dalek::{
    Signature, SigningKey, VerifyingKey,
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes},
};
use pem::{EncodeConfig, LineEnding, Pem};

use super::link::Hex;
use crate::Error;

enum Key {
    Private(SigningKey),
    Public(VerifyingKey),
}

#[derive(Clone)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn load(path: &Path) -> Result<Self, Error> {
        match load(path)? {
            Key::Public(key) => Ok(Self(key)),
            Key::Private(_) => Err(refused(path, "is a private key; verify with its public key, FILE.pub")),
        }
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
    match load(path)? {
        Key::Private(key) => Ok(key),
        Key::Public(_) => {
            Err(refused(path, "is a public key; sign with its private key, the file without .pub"))
        }
    }
}

/// Writes a new private key that only its owner can read, and returns the path of its public key.
pub fn generate_key(path: &Path) -> Result<PathBuf, Error> {
    let failed = |cause: &dyn ToString| Error::Write {
        path: path.to_owned(),
        cause: io::Error::other(cause.to_string()),
    };
    // OpenSSL 3.0 cannot read a private key that has its public key in it.
    let mut pair = KeypairBytes { secret_key: [0; 32], public_key: None };
    getrandom::fill(&mut pair.secret_key).map_err(|error| failed(&error))?;
    let private = pair.to_pkcs8_der().map_err(|error| failed(&error))?;
    let public = SigningKey::from_bytes(&pair.secret_key)
        .verifying_key()
        .to_public_key_der()
        .map_err(|error| failed(&error))?;
    let public_path = path.with_added_extension("pub");
    create(path, &Pem::new("PRIVATE KEY", private.as_bytes()), 0o600)?;
    if let Err(error) = create(&public_path, &Pem::new("PUBLIC KEY", public.as_bytes()), 0o644) {
        _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(public_path)
}

fn load(path: &Path) -> Result<Key, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4096).read_to_end(&mut bytes))
        .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    let der = pem::parse(bytes).map(Pem::into_contents).unwrap_or_default();
    let why = "is not an unencrypted Ed25519 key in PEM form; make one with `mcpreel audit keygen FILE`";
    SigningKey::from_pkcs8_der(&der)
        .map(Key::Private)
        .or_else(|_| VerifyingKey::from_public_key_der(&der).map(Key::Public))
        .map_err(|_| refused(path, why))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn create(path: &Path, key: &Pem, mode: u32) -> Result<(), Error> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let failed = |cause: io::Error| match cause.kind() {
        io::ErrorKind::AlreadyExists => {
            refused(path, "exists, and a key is never overwritten; choose another name")
        }
        _ => Error::Write { path: path.to_owned(), cause },
    };
    let mut file = options.write(true).create_new(true).open(path).map_err(failed)?;
    let text = pem::encode_config(key, EncodeConfig::new().set_line_ending(LineEnding::LF));
    if let Err(cause) = file.write_all(text.as_bytes()).and_then(|()| file.sync_all()) {
        _ = fs::remove_file(path);
        return Err(failed(cause));
    }
    Ok(())
}

fn refused(path: &Path, why: &str) -> Error {
    Error::Refused { path: path.to_owned(), why: why.into() }
}

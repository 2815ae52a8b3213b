//! Names for contents ([`Digest`]) and for computations ([`Key`]).

use std::{fmt, str::FromStr};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("a digest must be 32 bytes of blake3")]
pub struct InvalidDigest;

/// The blake3 of a blob's contents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(contents: &[u8]) -> Self {
        blake3::hash(contents).into()
    }

    pub fn to_wire(self) -> Bytes {
        Bytes::copy_from_slice(&self.0)
    }

    pub fn from_wire(bytes: &[u8]) -> Result<Self, InvalidDigest> {
        bytes.try_into().map(Self).map_err(|_| InvalidDigest)
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl FromStr for Digest {
    type Err = InvalidDigest;

    fn from_str(hex: &str) -> Result<Self, InvalidDigest> {
        let hash = blake3::Hash::from_hex(hex).map_err(|_| InvalidDigest)?;
        Ok(hash.into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The hash of everything that a cached computation depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub Digest);

impl Key {
    /// Starts a key. `purpose` keeps the keys of different computations apart.
    pub fn builder(purpose: &str) -> KeyBuilder {
        KeyBuilder(blake3::Hasher::new()).field(purpose)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone)]
pub struct KeyBuilder(blake3::Hasher);

impl KeyBuilder {
    /// Adds a field behind its length, so that no two lists of fields hash alike.
    #[must_use]
    pub fn field(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    pub fn finish(&self) -> Key {
        Key(self.0.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_boundaries_are_part_of_a_key() {
        let key = |first, second| Key::builder("test").field(first).field(second).finish();
        assert_ne!(key("ab", "c"), key("a", "bc"));
    }

    #[test]
    fn a_digest_survives_text_and_the_wire() {
        let digest = Digest::of(b"contents");
        assert_eq!(digest.to_string().parse::<Digest>().unwrap(), digest);
        assert_eq!(Digest::from_wire(&digest.to_wire()).unwrap(), digest);
        assert!(Digest::from_wire(b"short").is_err());
    }
}

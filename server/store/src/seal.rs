//! Values with a checksum. It covers the key too, so a value under the wrong key is damage.

use serde::{Serialize, de::DeserializeOwned};

const CHECKSUM_BYTES: usize = 8;

pub fn seal<T: Serialize>(key: &[u8], value: &T) -> postcard::Result<Vec<u8>> {
    let payload = postcard::to_stdvec(value)?;
    Ok([&checksum(key, &payload)[..], &payload].concat())
}

pub fn unseal<T: DeserializeOwned>(key: &[u8], sealed: &[u8]) -> Option<T> {
    let (expected, payload) = sealed.split_first_chunk()?;
    (checksum(key, payload) == *expected).then(|| postcard::from_bytes(payload).ok())?
}

fn checksum(key: &[u8], payload: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut checksum = [0; CHECKSUM_BYTES];
    let mut hasher = blake3::Hasher::new();
    hasher.update(key).update(payload);
    hasher.finalize_xof().fill(&mut checksum);
    checksum
}

//! Blobs as they travel: named by a [`Blob`], and cut into compressed [`Chunk`]s.

use std::cell::RefCell;

use bytes::Bytes;
use ltod_proto::{Blob, Bundle, Chunk, File, Job, file};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Digest, InvalidDigest};

/// The most of a blob that one chunk holds.
pub const CHUNK_SIZE: usize = 1 << 20;

/// The largest blob that may travel in a [`Bundle`].
pub const LARGEST_BUNDLED: u64 = 8192;

/// Fast enough to keep up with a local socket; higher levels gain little on bitcode.
const COMPRESSION_LEVEL: i32 = 1;

thread_local! {
    // Making one takes longer than a small object's chunk does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(COMPRESSION_LEVEL).expect("zstd has this level"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Debug, thiserror::Error)]
#[error("a chunk is not a zstd frame of at most {CHUNK_SIZE} bytes: {0}")]
pub struct InvalidChunk(std::io::Error);

pub fn blob(digest: Digest, size: u64) -> Blob {
    Blob {
        digest: digest.to_wire(),
        size,
    }
}

pub fn blob_of(contents: &[u8]) -> Blob {
    blob(Digest::of(contents), contents.len() as u64)
}

pub fn digest_of(blob: &Blob) -> Result<Digest, InvalidDigest> {
    Digest::from_wire(&blob.digest)
}

/// A file's own blob, or those of its members.
pub fn file_blobs(file: &File) -> impl Iterator<Item = &Blob> {
    let (blob, members) = match &file.contents {
        Some(file::Contents::Blob(blob)) => (Some(blob), &[][..]),
        Some(file::Contents::Archive(archive)) => (None, &archive.members[..]),
        None => (None, &[][..]),
    };
    let members = members.iter().filter_map(|member| member.blob.as_ref());
    blob.into_iter().chain(members)
}

/// Every blob that a job names, with repeats.
pub fn job_blobs(job: &Job) -> impl Iterator<Item = &Blob> {
    let files = job.inputs.iter().filter_map(|input| input.file.as_ref());
    let lists = job.flags.iter().filter_map(|flag| flag.file.as_ref());
    files.flat_map(file_blobs).chain(lists)
}

/// The chunks of a blob from `offset` on. There is always one, if only an empty one.
pub fn chunks(digest: Digest, contents: &[u8], offset: u64) -> impl Iterator<Item = Chunk> {
    let first = contents.len().min(offset as usize);
    (first..contents.len().max(first + 1))
        .step_by(CHUNK_SIZE)
        .map(move |start| {
            let end = contents.len().min(start + CHUNK_SIZE);
            pack(digest, start as u64, &contents[start..end])
        })
}

/// One chunk, from at most [`CHUNK_SIZE`] bytes of a blob.
pub fn pack(digest: Digest, offset: u64, part: &[u8]) -> Chunk {
    Chunk {
        digest: digest.to_wire(),
        offset,
        data: compress(part),
    }
}

/// The part of a blob that a chunk holds. It never grows past [`CHUNK_SIZE`].
pub fn unpack(chunk: &Chunk) -> Result<Vec<u8>, InvalidChunk> {
    decompress(&chunk.data)
}

/// From at most [`CHUNK_SIZE`] bytes in all.
pub fn bundle(digests: impl Iterator<Item = Digest>, joined: &[u8]) -> Bundle {
    Bundle {
        digests: digests.map(|digest| digest.to_wire()).collect(),
        data: compress(joined),
    }
}

/// A bundle's blobs, joined. They never grow past [`CHUNK_SIZE`].
pub fn unbundle(bundle: &Bundle) -> Result<Vec<u8>, InvalidChunk> {
    decompress(&bundle.data)
}

fn compress(data: &[u8]) -> Bytes {
    let frame = COMPRESSOR.with_borrow_mut(|it| it.compress(data));
    frame.expect("zstd compresses any bytes").into()
}

fn decompress(frame: &[u8]) -> Result<Vec<u8>, InvalidChunk> {
    let stated = zstd::zstd_safe::get_frame_content_size(frame)
        .ok()
        .flatten();
    let size = stated.map_or(CHUNK_SIZE, |size| CHUNK_SIZE.min(size as usize));
    DECOMPRESSOR
        .with_borrow_mut(|it| it.decompress(frame, size))
        .map_err(InvalidChunk)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_join_into_the_rest_of_the_blob() {
        let cases = [
            (0, 0, 1),
            (5, 5, 1),
            (CHUNK_SIZE, 0, 1),
            (CHUNK_SIZE + 9, 3, 2),
        ];
        for (size, offset, count) in cases {
            let contents: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            let chunks: Vec<_> = chunks(Digest::of(&contents), &contents, offset).collect();
            assert_eq!((chunks.len(), chunks[0].offset), (count, offset));
            let parts: Vec<_> = chunks.iter().map(|chunk| unpack(chunk).unwrap()).collect();
            assert!(parts.concat() == contents[offset as usize..]);
        }
    }

    #[test]
    fn a_chunk_that_unpacks_past_the_limit_is_refused() {
        let oversized = pack(Digest::of(b""), 0, &vec![0; CHUNK_SIZE + 1]);
        assert!(unpack(&oversized).is_err());
    }
}

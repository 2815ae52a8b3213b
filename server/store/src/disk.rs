//! The file system under the store: how much of it a file takes, and how much is left.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use crate::layout::{Layout, children, discard};

/// What ext4, XFS and APFS allot at a time.
const BLOCK_BYTES: u64 = 4096;
/// Kept free for the index and for a link's first writes, unless the disk is tiny.
const RESERVE_BYTES: u64 = 64 << 20;

pub fn in_blocks(size: u64) -> u64 {
    size.next_multiple_of(BLOCK_BYTES)
}

impl Layout {
    /// How many bytes must be freed before `wanted` more fit beside the reserve.
    pub fn shortfall(&self, wanted: u64) -> u64 {
        let Ok(disk) = rustix::fs::statvfs(self.root()) else {
            return 0;
        };
        let reserve = RESERVE_BYTES.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 8);
        (reserve.saturating_add(wanted)).saturating_sub(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// What the index and the folders take, which belong to no entry.
    pub fn overhead(&self) -> u64 {
        let folders = children(&self.blobs()).map(|namespace| 1 + children(&namespace).count());
        blocks_under(&self.index()) + folders.sum::<usize>() as u64 * BLOCK_BYTES
    }

    /// For when the index cannot be opened or written, which leaves the files' own times to go by.
    pub fn discard_oldest_blobs(
        &self,
        mut bytes: u64,
        may_go: impl Fn(&crate::entry::EntryId) -> bool,
    ) {
        let dated = self.blob_files().filter_map(|(path, id)| {
            let file = fs::metadata(&path)
                .ok()
                .filter(|_| id.is_none_or(|id| may_go(&id)))?;
            Some((file.modified().ok()?, file.len(), path))
        });
        let mut files: Vec<_> = dated.collect();
        files.sort_unstable();
        for (_, size, path) in files {
            if bytes == 0 {
                break;
            }
            discard(&path);
            bytes = bytes.saturating_sub(in_blocks(size));
        }
    }
}

fn blocks_under(path: &Path) -> u64 {
    let own = fs::symlink_metadata(path).map_or(0, |file| file.blocks() * 512);
    own + children(path)
        .map(|child| blocks_under(&child))
        .sum::<u64>()
}

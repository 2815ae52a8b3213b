//! Telling, without reading it, that a file is as it was.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// In seconds, as the debug map holds it.
    pub fn modified(&self) -> u64 {
        self.modified.0.try_into().unwrap_or(0)
    }

    /// Whether any write after `moment` is sure to change this identity. It is not while the file
    /// system's clock may still show the tick of the last write.
    pub fn is_settled_at(&self, moment: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let keeps_whole_seconds = nanoseconds == 0;
        let tick = Duration::from_millis(if keeps_whole_seconds { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        moment
            .duration_since(UNIX_EPOCH)
            .is_ok_and(|now| now > changed + tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_settles_one_tick_after_its_last_change() {
        let settled = |changed, at_ms| {
            let identity = Identity {
                device: 0,
                inode: 0,
                size: 0,
                modified: (0, 0),
                changed,
            };
            identity.is_settled_at(UNIX_EPOCH + Duration::from_millis(at_ms))
        };
        assert!(!settled((100, 1), 99_000));
        assert!(!settled((100, 1), 100_010));
        assert!(settled((100, 1), 100_030));
        assert!(!settled((100, 0), 101_500));
        assert!(settled((100, 0), 102_500));
    }
}

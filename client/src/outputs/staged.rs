//! Replacing a file all at once, or not at all.

use std::{
    fs::{self, File, Permissions},
    io::{self, Seek},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::{
    cleanup::{Watch, watched},
    inputs::identity::Identity,
    search::folder_of,
};

pub const DATA_MODE: u32 = 0o666;
pub const PROGRAM_MODE: u32 = 0o777;

/// New contents, complete but not yet in place. Dropping it leaves the old file as it was.
pub struct Staged {
    path: String,
    temporary: NamedTempFile,
    stamp: SystemTime,
    _watch: Watch,
}

impl Staged {
    pub fn new(path: &str, mode: u32, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let stage = || -> Result<Self> {
            ensure!(!Path::new(path).is_dir(), "it is a folder");
            let mut builder = tempfile::Builder::new();
            builder
                .prefix(".ltod-")
                .permissions(Permissions::from_mode(mode));
            let (mut temporary, _watch) = if is_device(path) {
                watched(|| builder.tempfile())?
            } else {
                // The plain error, without the temporary name that means nothing to the user.
                let made = watched(|| builder.tempfile_in(Path::new(".").join(folder_of(path))));
                made.map_err(|error| io::Error::from(error.kind()))?
            };
            fill(temporary.as_file_mut())?;
            let stamp = stamp(temporary.as_file())?;
            Ok(Self {
                path: path.to_owned(),
                temporary,
                stamp,
                _watch,
            })
        };
        stage().with_context(|| format!("cannot write {path}"))
    }

    pub fn holding(path: &str, contents: &[u8]) -> Result<Self> {
        Self::new(path, DATA_MODE, |file| {
            Ok(io::Write::write_all(file, contents)?)
        })
    }

    /// Where the new contents are until [`Staged::commit`].
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Puts the file in place. Returns its identity, if that will show any later change.
    pub fn commit(mut self) -> Result<Option<Identity>> {
        let path = self.path;
        let committed = if is_device(&path) {
            let device = self
                .temporary
                .rewind()
                .and_then(|()| File::options().append(true).open(&path));
            device
                .and_then(|mut device| io::copy(&mut self.temporary, &mut device))
                .map(|_| None)
        } else {
            let file = self.temporary.persist(&path).map_err(io::Error::from);
            file.and_then(|file| identity_if_stamped(&file, self.stamp))
        };
        committed.with_context(|| format!("cannot write {path}"))
    }
}

/// Gives a file that already has the right contents a fresh time, as build tools expect.
pub fn touch(path: &str) -> Result<Option<Identity>> {
    let touched = File::open(path).and_then(|file| identity_if_stamped(&file, stamp(&file)?));
    touched.with_context(|| format!("cannot write {path}"))
}

/// Sets the time from the precise clock. A later write takes its time from the file system's own
/// clock, so it shows even when it falls in the same tick.
fn stamp(file: &File) -> io::Result<SystemTime> {
    let now = SystemTime::now();
    file.set_modified(now).map(|()| now)
}

fn identity_if_stamped(file: &File, stamp: SystemTime) -> io::Result<Option<Identity>> {
    let metadata = file.metadata()?;
    Ok((metadata.modified()? == stamp).then(|| Identity::of(&metadata)))
}

/// `/dev/null`, `/dev/stdout` or a pipe, which is written through rather than replaced.
pub fn is_device(path: &str) -> bool {
    ["/dev/std", "/dev/fd/"]
        .iter()
        .any(|prefix| path.starts_with(prefix))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

//! Temporary files that go even if Ctrl-C, or a build tool, ends the process.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Once,
    thread,
};

use parking_lot::Mutex;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tempfile::TempDir;

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Until this is dropped, a signal removes its file or folder.
pub struct Watch(PathBuf);

pub fn watched<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Watch)> {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        if let Ok(signals) = Signals::new([SIGINT, SIGTERM]) {
            thread::spawn(|| clean_up_on(signals));
        }
    });
    let mut paths = PATHS.lock();
    let made = make()?;
    let watch = Watch(made.as_ref().into());
    paths.insert(watch.0.clone());
    Ok((made, watch))
}

pub fn scratch_folder() -> io::Result<(TempDir, Watch)> {
    watched(|| TempDir::with_prefix("ltod-"))
}

impl Drop for Watch {
    fn drop(&mut self) {
        PATHS.lock().remove(&self.0);
    }
}

fn clean_up_on(mut signals: Signals) {
    for signal in &mut signals {
        // Held to the end, so that no new file appears.
        let paths = PATHS.lock();
        for path in paths.iter() {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
        let _ = emulate_default_handler(signal);
    }
}

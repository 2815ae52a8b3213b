//! Remembers, across links, that a server is out of reach.
//!
//! An outage is a locked file that holds the reason. The lock belongs to a process that keeps
//! asking the server and ends once it answers, so no link has to try and no outage is ever stale.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::Result;
use ltod_shared::{Digest, retry};

use super::{Admin, Start};
use crate::{private_folder, settings::Settings};

/// As the shim's only argument, this makes it that process.
pub const WATCH_ARGUMENT: &str = "--watch-outage";

/// After that, a link tries for itself again.
const LONGEST_WATCH: Duration = Duration::from_secs(8 * 60 * 60);

/// Why the configured server cannot be used, while that lasts.
pub fn reason(settings: &Settings) -> Option<String> {
    let file = File::open(path(settings)).ok()?;
    let is_watched = matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
    is_watched.then(|| io::read_to_string(file).unwrap_or_default())
}

pub fn remember(settings: &Settings, reason: &str) -> Result<()> {
    private_folder::make(&settings.dir)?;
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(path(settings))?;
    file.try_lock()?;
    file.set_len(0)?;
    write!(file, "{reason}")?;
    // A build tool waits for every holder of its pipes, and its Ctrl-C is for its own commands.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let mut watcher = Command::new(env::current_exe()?);
    watcher.arg(WATCH_ARGUMENT).process_group(0);
    watcher
        .stdin(file)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    watcher.spawn()?;
    Ok(())
}

pub fn forget(settings: &Settings) {
    let _ = fs::remove_file(path(settings));
}

pub fn watch(settings: &Settings) -> Result<()> {
    let (settings, started) = (&settings.impatient(), Instant::now());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let answers = async || match Admin::connect(settings, Start::Never).await {
        Ok(admin) => admin.answers().await,
        Err(_) => false,
    };
    for pause in retry::pauses()
        .take_while(|_| reason(settings).is_some() && started.elapsed() < LONGEST_WATCH)
    {
        if runtime.block_on(answers()) {
            forget(settings);
            break;
        }
        std::thread::sleep(pause);
    }
    Ok(())
}

fn path(settings: &Settings) -> PathBuf {
    let server = Digest::of(settings.server_name().as_bytes());
    settings.dir.join(format!("outage-{server:.16}"))
}

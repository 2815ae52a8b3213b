//! The per-user server, started on demand.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::{fs::MetadataExt, net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use ltod_shared::Digest;

use super::Start;
use crate::{failure::Cause, private_folder, settings::sources};

/// macOS allows 104 bytes, with the terminator.
const MAX_SOCKET_PATH: usize = 100;
const START_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(3);

pub fn open(dir: &Path, start: Start) -> Result<UnixStream> {
    let opened = socket_path(dir).and_then(|socket| match UnixStream::connect(&socket) {
        Ok(stream) => Ok(stream),
        Err(_) if start == Start::IfNeeded => start_and_connect(dir, &socket),
        Err(_) => bail!("it is not running"),
    });
    opened.map_err(|error| Cause::Server.because(format!("{error:#}")))
}

/// Waits for the per-user server, which was asked to stop, to let go of its socket.
pub fn has_exited(dir: &Path) -> Result<bool> {
    let socket = socket_path(dir)?;
    Ok(poll(|| Ok(UnixStream::connect(&socket).err()))?.is_some())
}

fn socket_path(dir: &Path) -> Result<PathBuf> {
    let socket = dir.join("ltod.sock");
    if socket.as_os_str().len() <= MAX_SOCKET_PATH {
        return Ok(socket);
    }
    // Not TMPDIR: every build of this user must arrive at the same place.
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/ltod-{user}"));
    private_folder::make(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    ensure!(
        is_private,
        "{} is not private to this user",
        folder.display()
    );
    Ok(folder.join(format!(
        "{:.32}.sock",
        Digest::of(dir.as_os_str().as_encoded_bytes())
    )))
}

/// Of many shims at once, the first to hold the lock starts the server and the rest find it.
fn start_and_connect(dir: &Path, socket: &Path) -> Result<UnixStream> {
    let program = program()?;
    let lock = private_folder::make(dir).and_then(|()| File::create(dir.join("start.lock")));
    let lock = lock.with_context(|| format!("cannot write in {}", dir.display()))?;
    poll(|| match lock.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        locked => Ok(Some(locked?)),
    })?
    .context("another link is still starting it")?;
    if let Ok(stream) = UnixStream::connect(socket) {
        return Ok(stream);
    }
    let log = dir.join("ltod.log");
    let mut server = spawn(&program, dir, socket, File::create(&log)?)
        .with_context(|| format!("cannot run {}", program.display()))?;
    poll(|| match (server.try_wait()?, UnixStream::connect(socket)) {
        (_, Ok(stream)) => Ok(Some(stream)),
        (Some(status), _) => bail!("it ended at once ({status}): {}", last_words(&log)),
        (None, _) => Ok(None),
    })?
    .with_context(|| {
        format!(
            "it did not start in {START_TIMEOUT:?}; see {}",
            log.display()
        )
    })
}

pub fn program() -> Result<PathBuf> {
    let shim = env::current_exe().and_then(fs::canonicalize).ok();
    let beside = shim
        .map(|shim| shim.with_file_name("ltod"))
        .filter(|path| path.is_file());
    let program = beside.or_else(|| which::which("ltod").ok());
    program.context("ltod is not installed, and LTOD_SERVER names no other server")
}

fn spawn(program: &Path, dir: &Path, socket: &Path, log: File) -> io::Result<Child> {
    // A build tool waits for every holder of its pipes, so the server must inherit none.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    // Homebrew upgrades by pointing a link elsewhere. As a variable, it cannot upset an older ltod.
    let called_as = env::args_os()
        .next()
        .and_then(|name| which::which(name).ok());
    let config = sources::server_file().filter(|file| file.exists());
    Command::new(program)
        .envs(called_as.map(|path| ("LTOD_SERVE_EXIT_ON_CHANGE", path)))
        .envs(config.map(|path| ("LTOD_SERVE_CONFIG", path)))
        .args(["serve", "--idle-timeout", "15m", "--socket"])
        .arg(socket)
        .arg("--data-dir")
        .arg(dir.join("data"))
        .current_dir(dir)
        .env_remove("LTOD_TOKEN")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        // Ctrl-C in this build must not reach a server that other builds use.
        .process_group(0)
        .spawn()
}

/// `None` once the time is up.
fn poll<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        let found = attempt()?;
        if found.is_some() || Instant::now() > deadline {
            return Ok(found);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// The server's error, which may span lines, without what it logged before.
fn last_words(log: &Path) -> String {
    let log = fs::read_to_string(log).unwrap_or_default();
    let last = log.rsplit("ltod: error: ").next();
    last.unwrap_or_default().trim().to_owned()
}

//! Each test confines a thread of its own, and tries what a subverted worker would.

use std::{
    fs::{self, File, Permissions as Mode},
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{OpenOptionsExt, PermissionsExt, symlink},
        net::{UnixListener, UnixStream},
    },
    path::Path,
    process::Command,
    thread,
};

use tempfile::TempDir;

use super::*;

/// `link/input`, which is the same file as `stored`, and an empty `link/out`.
fn scene() -> TempDir {
    let root = TempDir::new().unwrap();
    let path = |name| root.path().join(name);
    fs::create_dir_all(path("link/out")).unwrap();
    fs::write(path("stored"), "blob").unwrap();
    fs::hard_link(path("stored"), path("link/input")).unwrap();
    root
}

fn as_emitter(root: &Path, attempt: impl FnOnce() + Send) {
    let permissions = Permissions {
        read: vec![root.join("link")],
        write: vec![root.join("link/out")],
        run: Vec::new(),
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            Linux::confine(&permissions).unwrap();
            attempt();
        });
    });
}

#[test]
fn this_host_can_sandbox() {
    probe().unwrap();
}

#[test]
fn only_the_links_folder_can_be_read() {
    let root = scene();
    let path = |name| root.path().join(name);
    symlink(path("stored"), path("link/shortcut")).unwrap();
    as_emitter(root.path(), || {
        assert_eq!(fs::read(path("link/input")).unwrap(), b"blob");
        for outside in ["stored", "link/../stored", "link/shortcut", "."] {
            assert!(File::open(path(outside)).is_err(), "{outside}");
        }
    });
}

#[test]
fn inputs_cannot_be_changed_by_any_means() {
    let root = scene();
    let path = |name| root.path().join(name);
    let input = path("link/input");
    let mode = fs::metadata(&input).unwrap().permissions();
    as_emitter(root.path(), || {
        fs::write(path("link/out/partial"), "output").unwrap();
        fs::rename(path("link/out/partial"), path("link/out/app")).unwrap();

        let mut truncating = File::options();
        truncating.read(true).custom_flags(libc::O_TRUNC);
        let opened = File::open(&input).unwrap();
        let attempts = [
            fs::write(&input, "changed"),
            truncating.open(&input).map(drop),
            opened.set_len(0),
            opened.set_permissions(Mode::from_mode(0o777)),
            opened.set_modified(std::time::UNIX_EPOCH),
            fs::set_permissions(&input, Mode::from_mode(0o777)),
            fs::remove_file(&input),
            fs::rename(&input, path("link/out/moved")),
            fs::hard_link(&input, path("link/out/linked")),
            symlink(path("stored"), path("link/out/shortcut")),
            fs::write(path("link/new"), ""),
            fs::write(path("new"), ""),
        ];
        for (index, attempt) in attempts.iter().enumerate() {
            assert!(attempt.is_err(), "attempt {index}");
        }
    });
    assert_eq!(fs::read(path("stored")).unwrap(), b"blob");
    assert_eq!(fs::metadata(&input).unwrap().permissions(), mode);
}

#[test]
fn there_is_no_network() {
    let root = scene();
    let socket = root.path().join("link/socket");
    let _unix = UnixListener::bind(&socket).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = tcp.local_addr().unwrap();
    as_emitter(root.path(), || {
        assert!(TcpStream::connect(address).is_err());
        assert!(UnixStream::connect(&socket).is_err());
    });
}

#[test]
fn threads_can_start_but_processes_cannot_be_started_or_killed() {
    let root = scene();
    let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
    as_emitter(root.path(), || {
        assert_eq!(thread::spawn(|| 42).join().unwrap(), 42);
        let refusal = Command::new("/bin/true").spawn().map(drop).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(libc::ENOSYS));
        assert!(bystander.kill().is_err());
    });
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

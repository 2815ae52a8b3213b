//! What the tests of the server share.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use ltod_tests::{Arch, Link, Project, Server, toolchain, wait_until};

use super::client::Order;

/// A project with `main.o` and `value.o`, whose program exits with 42.
pub fn answer_project() -> Project {
    let project = Project::runnable(Arch::X86_64);
    let main = "int value(void);
        __attribute__((noinline)) int twice(int x) { volatile int y = x; return 2 * y; }
        int main(void) { return twice(value()); }";
    project.bitcode("main.c", main);
    let value = "__attribute__((noinline)) int value(void) { volatile int x = 21; return x; }";
    project.bitcode("value.c", value);
    project
}

/// Links [`answer_project`] to `app`, and to `lto.o` in several shards.
pub fn answer_link(project: &Project, server: &Server) -> Link {
    let link = project.ltod(server).many_shards();
    link.env("LTOD_FALLBACK", "off")
        .line("-o app -object_path_lto lto.o main.o value.o")
}

/// [`answer_project`] with an autolink hint, which makes the server ask in mid-link.
pub fn pausable_order() -> Order {
    let project = answer_project();
    project.native("hint.s", ".linker_option \"-lpause\"\n");
    Order::of(&project, &["main.o", "value.o", "hint.o"])
}

/// `ltod`, with none of the caller's settings.
pub fn ltod(project: &Project) -> Command {
    project.command(toolchain::binary("ltod"))
}

/// How many rounds a stress test runs: `full` with `LTOD_TEST_STRESS` set, and otherwise `quick`.
pub fn rounds(quick: usize, full: usize) -> usize {
    std::env::var_os("LTOD_TEST_STRESS").map_or(quick, |_| full)
}

pub fn stat(server: &Server, name: &str) -> u64 {
    server.stats()[name].as_u64().unwrap()
}

/// The entries of a folder, sorted. A missing folder has none.
pub fn listing(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn files_under(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => listing(path).iter().flat_map(|p| files_under(p)).collect(),
        false => vec![path.into()],
    }
}

/// Waits until the server has no child process and no temporary file.
#[track_caller]
pub fn assert_tidy(server: &Server) {
    wait_until("no worker is left", || {
        let threads = listing(format!("/proc/{}/task", server.pid()));
        let children = |thread: &PathBuf| fs::read(thread.join("children")).unwrap_or_default();
        threads.iter().all(|thread| children(thread).is_empty())
    });
    wait_until("no temporary is left", || {
        listing(server.data_dir().join("v1/tmp")).is_empty()
    });
}

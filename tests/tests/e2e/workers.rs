//! Watching a test server's worker processes, and making them fail.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use ltod_tests::{Arch, Link, Process, Project, Server, wait_until};
use rustix::process::Signal;

/// A program of several shards that exits with 42. Another `variant` shares none of its code.
pub fn sample_program(variant: u32) -> Project {
    let project = Project::runnable(Arch::X86_64);
    let source = format!(
        "volatile int zero;
         __attribute__((noinline)) int twice(int x) {{ return 2 * x + zero * {variant}; }}
         __attribute__((noinline)) int next(int x) {{ return x + 1 + (zero & {variant}); }}
         int main(void) {{ return twice(next(20 + zero % ({variant} + 2))); }}"
    );
    project.bitcode("main.c", &source);
    project
}

/// A link of `main.o` that only the server can do.
pub fn sharded_link(project: &Project, server: &Server, output: &str) -> Link {
    let link = project.ltod(server).env("LTOD_FALLBACK", "off");
    link.many_shards().args(["main.o", "-o", output])
}

pub fn spawn(link: Link) -> Child {
    let mut command = link.into_command();
    command.stderr(Stdio::piped()).spawn().unwrap()
}

/// The server's workers whose role is `inspect`, `optimize`, `compile` or `emit`.
pub fn workers(server: &Server, role: &str) -> Vec<Process> {
    let mut children = Process(server.pid()).children();
    children.retain(|child| child.read("cmdline").contains(&format!("--role\0{role}\0")));
    children
}

/// Stops each worker of `role` as it appears, which looks like a hang, and returns them.
pub fn freeze(server: &Server, role: &str) -> Vec<Process> {
    let frozen = workers(server, role);
    frozen.iter().for_each(|worker| worker.signal(Signal::STOP));
    frozen
}

/// Freezes workers of `role` until one has been given a job. `None` if the link got away.
pub fn catch_at(server: &Server, role: &str, link: &mut Child) -> Option<Process> {
    let mut caught = None;
    let mut first_seen = None;
    wait_until("a worker has a job", || {
        let frozen = freeze(server, role);
        // One that was frozen late has read its job already.
        let overdue = !frozen.is_empty()
            && first_seen.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(5);
        caught = frozen.into_iter().find(|it| overdue || it.has_unread_job());
        caught.is_some() || link.try_wait().unwrap().is_some()
    });
    caught
}

/// A link that is stuck on a frozen worker.
pub struct Stuck {
    pub project: Project,
    pub link: Child,
    pub worker: Process,
}

pub const PREVIOUS_OUTPUT: &str = "the previous output";

impl Stuck {
    /// On a busy machine a worker can finish before it is seen, so this tries several programs.
    /// `step` is a role, or `summarize`, which is the first job of a worker that compiles.
    pub fn at(server: &Server, step: &str) -> Self {
        let attempt = |variant| {
            let project = sample_program(variant);
            project.write("app", PREVIOUS_OUTPUT);
            let mut link = sharded_link(&project, server, "app");
            let mut role = step;
            match step {
                // A summary that fails during the upload is tried again, so upload first.
                "summarize" => {
                    let other = sharded_link(&project, server, "other");
                    other.env("LTOD_MODE", "exact").succeeds();
                    wait_until_no_worker_is_left(server);
                    role = "compile";
                }
                "optimize" => link = link.env("LTOD_MODE", "merged"),
                // This leaves the summary behind, and none of the shards.
                "compile" => {
                    let other = sharded_link(&project, server, "other");
                    other.arg("--lto-O3").succeeds();
                    wait_until_no_worker_is_left(server);
                }
                _ => {}
            }
            let mut link = spawn(link);
            let worker = catch_at(server, role, &mut link)?;
            Some(Self {
                project,
                link,
                worker,
            })
        };
        (1..20).find_map(attempt).expect("no worker was caught")
    }

    /// Waits for the link to fail and leave its output alone. Returns what it said.
    #[track_caller]
    pub fn fails(self) -> String {
        let output = self.link.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{said}");
        assert_eq!(self.project.read_text("app"), PREVIOUS_OUTPUT);
        said
    }
}

#[track_caller]
pub fn wait_until_no_worker_is_left(server: &Server) {
    let server = Process(server.pid());
    wait_until("the workers have gone", || server.children().is_empty());
}

//! What a long link shows while it runs.

use std::{thread, time::Duration};

use ltod_proto::{Progress, server_message::Message};
use ltod_tests::{Run, toolchain};

use super::{LINE, mock::Mock, two_modules};

/// Longer than the shim keeps quiet.
const LONG: Duration = Duration::from_millis(1100);

fn slow_server() -> Mock {
    Mock::start(|peer| {
        // Once the shim has answered, its clock is running.
        peer.fetch(peer.main_digest(), 0);
        thread::sleep(LONG);
        peer.send(Message::Progress(Progress {
            phase: "compile\x1b[2J".into(),
            done: 3,
            total: 8,
        }));
        peer.deliver()
    })
}

/// What appears on a terminal of the given kind.
fn on_terminal(server: &Mock, kind: &str) -> String {
    let project = two_modules();
    let flags = project.target.link_flags().join(" ");
    let mut script = project.command("script");
    script
        .env("TERM", kind)
        .env("LTOD_SERVER", &server.url)
        .env("SHIM", toolchain::binary("ld64-ltod"))
        .args(["--quiet", "--return", "--command"])
        .args([&format!("\"$SHIM\" {flags} {LINE}"), "/dev/null"]);
    script.succeeds().stdout
}

#[test]
fn progress_shows_on_a_terminal_and_is_erased() {
    assert_eq!(
        on_terminal(&slow_server(), "xterm"),
        "\r\x1b[Kld64.ltod: compile\\u{1b}[2J 3/8\r\x1b[K"
    );
}

#[test]
fn a_long_link_is_silent_in_a_pipe_or_on_a_dumb_terminal() {
    let (server, project) = (slow_server(), two_modules());
    let piped = server.link(&project).env("TERM", "xterm").line(LINE);
    assert_eq!(piped.succeeds().stderr, "");
    assert_eq!(on_terminal(&server, "dumb"), "");
}

//! macOS: Homebrew's folders, and Seatbelt by way of `sandbox-exec`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{Host, Permissions};
use crate::Executable;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// `system.sb` is Apple's own list of what any process needs in order to start. A hard link would
/// let the emitter write to an input under another name.
const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(import "system.sb")
(deny network*)
(deny file-link)
(allow sysctl-read)
(allow file-read-metadata)
(allow signal (target self))
"#;

pub struct MacOs;

impl Host for MacOs {
    /// Xcode starts a linker with a `PATH` that has none of these.
    const EMITTERS: &[&str] = &[
        "/opt/homebrew/opt/lld@22/bin/ld64.lld",
        "/opt/homebrew/opt/lld/bin/ld64.lld",
        "/usr/local/opt/lld@22/bin/ld64.lld",
        "/usr/local/opt/lld/bin/ld64.lld",
    ];

    fn check_sandbox(worker: &Executable) -> Result<()> {
        let run = |program: &Executable, argument| {
            let mut command =
                Self::confined_command(program, "/".as_ref(), &Permissions::default());
            command
                .arg(argument)
                .env_clear()
                .output()
                .context(SANDBOX_EXEC)
        };
        let started = run(worker, "--version")?;
        let complaint = String::from_utf8_lossy(&started.stderr);
        ensure!(started.status.success(), "Seatbelt: {}", complaint.trim());
        let cat = Executable {
            path: "/bin/cat".into(),
            libraries: Vec::new(),
        };
        ensure!(
            !run(&cat, "/bin/ls")?.status.success(),
            "Seatbelt has no effect"
        );
        Ok(())
    }

    /// `sandbox-exec` turns into the worker, so that keeps the process id that the server knows.
    fn confined_command(worker: &Executable, folder: &Path, granted: &Permissions) -> Command {
        let mut run = granted.run.clone();
        run.extend(worker.libraries.iter().chain([&worker.path]).cloned());
        let rules: [(&str, &str, &[PathBuf]); 3] = [
            ("file-read*", "subpath", &granted.read),
            ("file-read* file-write*", "subpath", &granted.write),
            (
                "file-read* file-map-executable process-exec",
                "literal",
                &run,
            ),
        ];
        let (mut command, mut profile) = (Command::new(SANDBOX_EXEC), BASE_PROFILE.to_owned());
        let grants = rules
            .iter()
            .flat_map(|rule| rule.2.iter().map(move |path| (rule, path)));
        for (number, ((operations, filter, _), path)) in grants.enumerate() {
            // As a parameter a path stays text. Seatbelt compares it with links resolved.
            let path = folder.join(path);
            let mut definition = OsString::from(format!("P{number}="));
            definition.push(path.canonicalize().unwrap_or(path));
            command.arg("-D").arg(definition);
            profile += &format!("(allow {operations} ({filter} (param \"P{number}\")))\n");
        }
        command.arg("-p").arg(profile).arg(&worker.path);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_seatbelt_resolved_and_never_as_its_code() {
        let root = tempfile::tempdir().unwrap();
        let real = root
            .path()
            .canonicalize()
            .unwrap()
            .join("\")) (allow default");
        std::fs::create_dir_all(real.join("out")).unwrap();
        std::os::unix::fs::symlink(&real, root.path().join("link")).unwrap();
        let worker = Executable {
            path: "/absent/ltod".into(),
            libraries: Vec::new(),
        };
        let granted = Permissions {
            read: vec![".".into()],
            write: vec!["out".into()],
            run: Vec::new(),
        };
        let command = MacOs::confined_command(&worker, &root.path().join("link"), &granted);

        let real = real.display();
        let rules = r#"(allow file-read* (subpath (param "P0")))
(allow file-read* file-write* (subpath (param "P1")))
(allow file-read* file-map-executable process-exec (literal (param "P2")))
"#;
        let expected = format!(
            "-D|P0={real}|-D|P1={real}/out|-D|P2=/absent/ltod|-p|{BASE_PROFILE}{rules}|/absent/ltod"
        );
        let arguments: Vec<_> = command.get_args().map(|it| it.to_str().unwrap()).collect();
        assert_eq!(arguments.join("|"), expected);
    }
}

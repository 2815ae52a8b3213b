//! A wrong shard in the cache is found, by `ltoctl audit` and by `--audit-rate`.

use ltod_tests::{Arch, Project, Run, Server, toolchain, wait_until};

use crate::engine::Engine;
use crate::workers::sharded_link;

#[test]
fn both_kinds_of_audit_find_a_planted_shard_and_pass_a_sound_one() {
    let engine = Engine::start();
    // The number's bytes read LIVE in the machine code, and nowhere in bitcode.
    let ltod = toolchain::binary("ltod");
    let liar = engine.image(&format!(
        "{ltod:?} \"$@\" | LC_ALL=C sed s/LIVE/EVIL/; exit"
    ));
    let flags = [
        "--jobs=0",
        "--remote-program",
        &liar,
        "--audit-rate=1",
        "--metrics-listen=127.0.0.1:0",
    ];
    let server = engine.server(&flags);
    let audits = |result: &str| server.metric(&format!("ltod_audits_total{{result=\"{result}\"}}"));

    for (number, is_sound) in [("0x45564940", true), ("0x4556494c", false)] {
        let project = Project::runnable(Arch::X86_64);
        let source = format!(
            "__attribute__((noinline)) int number(void) {{ volatile int x = {number}; return x; }}
             int main(void) {{ return number() & 0xff; }}"
        );
        project.bitcode("main.c", &source);
        let link = |output| sharded_link(&project, &server, output).line("-object_path_lto lto.o");
        link("app").env("LTOD_RECORD", "recorded").succeeds();
        assert_eq!(
            project.run("app", &[]).code(),
            if is_sound { 0x40 } else { b'E'.into() }
        );

        assert_eq!(link("second").succeeds().count("shards_compiled"), 0);
        wait_until("the server has audited", || {
            audits(if is_sound { "same" } else { "different" }) > 0.0
        });
        assert_eq!(server.log().contains("AUDIT FAILED"), !is_sound);

        let audited = audit(&project, &server);
        assert_eq!(audited.status.success(), is_sound, "{audited:?}");
        assert_eq!(
            audited.stdout.contains("the binary, lto.o("),
            !is_sound,
            "{audited:?}"
        );
    }
}

fn audit(project: &Project, server: &Server) -> ltod_tests::Outcome {
    project
        .ltoctl("audit recorded")
        .env("LTOD_SERVER", server.url())
        .outcome()
}

//! Shards compiled on a real engine are the local ones, whatever happens to the engine.

use std::{fs, thread};

use ltod_tests::{Arch, Outcome, Process, Project, Run, Server, toolchain, wait_until};
use object::Object;
use rustix::process::Signal;

use crate::containment::with_inline_assembly;
use crate::engine::Engine;
use crate::scheduling::many_functions;
use crate::workers::{sample_program, sharded_link};

/// Holds the first action, with its process id in `held`, until there is a file `go`.
const HOLD_FIRST_ACTION: &str = r#"
    if mkdir "$engine/first" 2>/dev/null; then
        echo $$ >"$engine/held"
        while [ -d "$engine" ] && [ ! -e "$engine/go" ]; do sleep 0.05; done
    fi"#;

fn link(project: &Project, server: &Server) -> (Outcome, [Vec<u8>; 2]) {
    let link = sharded_link(project, server, "app").line("-object_path_lto lto.o");
    (link.succeeds(), ["app", "lto.o"].map(|it| project.read(it)))
}

/// Checks the outputs against a server's with no farm.
#[track_caller]
fn link_as_if_locally(project: &Project, server: &Server) -> Outcome {
    let (outcome, outputs) = link(project, server);
    assert!(outcome.count("shards_compiled") > 1);
    assert_eq!(project.run("app", &[]).code(), 42);
    assert!(outputs == link(project, &Server::start()).1);
    outcome
}

#[track_caller]
fn assert_all_remote(outcome: &Outcome) {
    assert_eq!(
        outcome.count("shards_remote"),
        outcome.count("shards_compiled")
    );
}

/// Links while `fault` strikes the first action, which has begun to run.
fn link_through_fault(
    flags: &[&str],
    fault: impl FnOnce(&mut Engine, Process),
) -> (Outcome, String) {
    let mut engine = Engine::start();
    let image = engine.image(HOLD_FIRST_ACTION);
    let server = engine.server(&[&["--jobs", "0", "--remote-program", &image], flags].concat());
    let project = sample_program(1);
    let outcome = thread::scope(|scope| {
        let linking = scope.spawn(|| link_as_if_locally(&project, &server));
        let held = || {
            fs::read_to_string(engine.path("held"))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        wait_until("an action runs", || held().is_some());
        let action = Process(held().unwrap());
        fault(&mut engine, action);
        linking.join().unwrap()
    });
    (outcome, server.log())
}

#[test]
fn the_compiler_travels_to_the_farm_and_again_after_eviction() {
    let engine = Engine::start();
    let server = engine.server(&["--jobs", "0"]);
    assert_all_remote(&link_as_if_locally(&many_functions(), &server));
    engine.evict_everything();
    assert_all_remote(&link_as_if_locally(&sample_program(1), &server));
}

#[test]
fn small_shards_share_actions_and_are_cached_like_any_other() {
    let engine = Engine::start();
    let image = engine.image(r#"echo >>"$engine/actions""#);
    let server = engine.server(&["--jobs", "0", "--remote-program", &image]);
    let project = many_functions();
    let outcome = link_as_if_locally(&project, &server);
    assert_all_remote(&outcome);
    let actions = fs::read(engine.path("actions")).unwrap().len() as u64;
    assert!(actions < outcome.count("shards_remote") / 2);

    let relink = sharded_link(&project, &server, "other").succeeds();
    assert_eq!(relink.count("shards_compiled"), 0);
    assert_eq!(relink.count("shards_remote"), 0);
}

#[test]
fn a_worker_with_another_llvm_contributes_nothing() {
    let engine = Engine::start();
    let mut ldd = Project::new().command("ldd");
    let ldd = ldd
        .current_dir("/")
        .arg(toolchain::binary("ltod"))
        .succeeds();
    let mut words = ldd.stdout.split_whitespace();
    let library = words.find(|word| word.contains("/libLLVM")).unwrap();

    let mut contents = fs::read(library).unwrap();
    let parsed = object::File::parse(&contents[..]).unwrap();
    let build_id = parsed.build_id().unwrap().unwrap().as_ptr().addr() - contents.as_ptr().addr();
    contents[build_id] ^= 1;
    fs::write(engine.path(library.rsplit('/').next().unwrap()), contents).unwrap();

    let image = engine.image(r#"export LD_LIBRARY_PATH="$engine""#);
    let server = engine.server(&["--jobs", "0", "--remote-program", &image]);
    let outcome = link_as_if_locally(&sample_program(1), &server);
    assert_eq!(outcome.count("shards_remote"), 0);
    assert!(server.log().contains("another LLVM than the server"));
}

#[test]
fn a_killed_workers_action_is_retried() {
    let (outcome, log) = link_through_fault(&[], |_, action| action.signal(Signal::KILL));
    assert_all_remote(&outcome);
    assert!(log.contains("an action failed on the farm"));
}

#[test]
fn a_slow_action_is_retried() {
    let flags = ["--remote-timeout", "3s", "--remote-retries", "20"];
    let (outcome, log) = link_through_fault(&flags, |_, _| ());
    assert_all_remote(&outcome);
    assert!(log.contains("an action failed on the farm"));
}

#[test]
fn a_stopped_engines_shards_are_compiled_locally() {
    let (outcome, log) = link_through_fault(&[], |engine, _| engine.kill());
    assert!(outcome.count("shards_remote") < outcome.count("shards_compiled"));
    assert!(log.contains("compiling without the farm"));
}

#[test]
fn blobs_evicted_under_queued_actions_are_sent_again() {
    let (outcome, _) = link_through_fault(&["--remote-batch-size", "1"], |engine, _| {
        engine.evict_everything();
        fs::write(engine.path("go"), "").unwrap();
    });
    assert_all_remote(&outcome);
}

#[test]
fn local_cores_do_not_wait_for_a_stuck_farm() {
    let engine = Engine::start();
    let image = engine.image(r#"while [ -d "$engine" ]; do sleep 0.05; done"#);
    let server = engine.server(&["--jobs", "1", "--remote-program", &image]);
    let outcome = link_as_if_locally(&many_functions(), &server);
    assert_eq!(outcome.count("shards_remote"), 0);
    assert!(!server.log().contains("an action failed on the farm"));
}

#[test]
fn assembly_cannot_read_the_farms_files_nor_put_the_farm_out_of_use() {
    let engine = Engine::start();
    let server = engine.server(&["--jobs", "0", "--remote-program", &engine.image("")]);
    fs::write(engine.path("secret"), "not for the link").unwrap();
    let project = Project::runnable(Arch::X86_64);
    let assembly = format!(".incbin {:?}", engine.path("secret"));
    with_inline_assembly(&project, &assembly);
    sharded_link(&project, &server, "app")
        .fails()
        .assert_says("secret");

    assert_all_remote(&link_as_if_locally(&sample_program(1), &server));
}

#[test]
fn servers_share_their_work_through_the_engines_cache() {
    let mut engine = Engine::start();
    let cache = format!("--remote-cache={}", engine.url());
    let project = sample_program(1);
    let mut writer = Server::with_flags(&[&cache, "--remote-cache-write"]);
    let (_, written) = link(&project, &writer);
    writer.ltoctl().arg("stop").succeeds();
    writer.wait();
    assert!(!writer.log().contains("the remote cache failed"));

    let reader = Server::with_flags(&[&cache]);
    fs::remove_file(project.path("app")).unwrap();
    let (outcome, read) = link(&project, &reader);
    assert_eq!(outcome.report["result_cache"], "hit");
    assert!(read == written);
    let other = sharded_link(&project, &Server::with_flags(&[&cache]), "other").succeeds();
    assert_eq!(other.count("uploaded_blobs"), 0);
    assert_eq!(other.count("shards_compiled"), 0);

    engine.kill();
    link_as_if_locally(&sample_program(2), &reader);
    assert!(reader.log().contains("the remote cache failed"));
}

#[test]
fn summaries_run_on_the_farm_and_actions_share_their_modules() {
    let engine = Engine::start();
    let image = engine.image(r#"echo "$(wc -c <jobs) $(ls modules)" >>"$engine/actions""#);
    let flags = ["--jobs", "0", "--remote-batch-size", "1"];
    let server = engine.server(&[&flags[..], &["--remote-program", &image]].concat());
    let project = many_functions();
    let link = link_as_if_locally(&project, &server);
    assert_all_remote(&link);

    let module = project.read("main.o");
    let actions = fs::read_to_string(engine.path("actions")).unwrap();
    // One more than the shards, for the summary.
    assert_eq!(actions.lines().count() as u64, link.count("shards") + 1);
    for (job_bytes, modules) in actions.lines().filter_map(|line| line.split_once(' ')) {
        assert_eq!(modules, ltod_shared::Digest::of(&module).to_string());
        assert!(job_bytes.parse::<usize>().unwrap() < module.len() / 4);
    }
}

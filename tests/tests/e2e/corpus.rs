//! Real programs, beside lld's links of them. `make bench` covers the larger ones.

use std::path::Path;

use ltod_tests::corpus::{
    Build, Comparison, Compiler, Edit, OUTPUT, Program, Stage, resolutions_of,
};
use ltod_tests::{Dsym, Outcome, Run, Server, loader_command};

fn lua() -> Build {
    Program::Lua.variant().runnable().build().unwrap()
}

fn lua_after(edits: &[Edit]) -> Build {
    let variant = Program::Lua.variant().runnable();
    variant.build_edited(edits).unwrap().pop().unwrap()
}

fn run(interpreter: &Path, script: &Path) -> Outcome {
    loader_command(interpreter).arg(script).outcome()
}

fn assert_close_to_lld(stage: &Stage, build: &Build) {
    let beside_lld = Comparison::of(&stage.output(), &build.lld_output().unwrap());
    assert!(beside_lld.text_growth <= 1.0, "{beside_lld:?}");
    assert!(beside_lld.file_growth <= 2.0, "{beside_lld:?}");
    assert!(beside_lld.same_exports, "{beside_lld:?}");
    stage.project.checked_sizes(OUTPUT);
}

/// Links in many shards, and checks the sizes, the resolutions and the workload's output.
fn link_like_lld(program: Program) -> Stage {
    let build = program.variant().runnable().build().unwrap();
    let stage = Stage::new(&build);
    let link = stage.ltod(&Server::start()).arg("-save-temps").succeeds();
    assert!(link.count("shards") >= 8, "{}", link.report);
    assert_close_to_lld(&stage, &build);

    let (ours, lld) = (stage.output(), build.lld_output().unwrap());
    assert_eq!(resolutions_of(&ours), resolutions_of(&lld));
    let script = program.workload().unwrap();
    let printed = run(&ours, &script).assert_success().stdout;
    assert!(printed.ends_with("done\n"), "{printed}");
    assert_eq!(printed, run(&lld, &script).assert_success().stdout);
    stage
}

#[test]
fn sharded_lua_matches_lld_and_runs() {
    let stage = link_like_lld(Program::Lua);
    let lld = Dsym::build(lua().lld_output().unwrap());
    let mut lacking = Dsym::build(stage.output()).lacks(&lld);
    // A few functions get other code than in one module, and these facts follow the code.
    let follows_code =
        |fact: &mut String| fact.starts_with("frame ") || fact.contains(" starts at ");
    let moved = lacking.extract_if(.., follows_code).count();
    assert_eq!(lacking, [""; 0]);
    assert!(moved * 200 < lld.facts().len(), "{moved} facts moved");

    let same_code = Stage::new(&lua().as_optimized_by_lld().unwrap());
    assert!(same_code.ltod(&Server::start()).succeeds().count("shards") >= 8);
    assert_eq!(Dsym::build(same_code.output()).lacks(&lld), [""; 0]);
}

#[test]
fn sharded_quickjs_matches_lld_and_runs() {
    link_like_lld(Program::QuickJs);
}

/// Its one large module is hashed on several threads.
#[test]
fn quickjs_under_a_new_digest_has_the_same_shards() {
    let server = Server::start();
    let stage = Stage::new(&Program::QuickJs.variant().runnable().build().unwrap());
    assert!(stage.ltod(&server).succeeds().count("shards_compiled") >= 8);
    let mut module = stage.project.read("quickjs.o");
    assert!(module.len() > 2 << 20);
    module.extend([0; 16]);
    stage.project.write("quickjs.o", module);
    let relink = stage.ltod(&server).succeeds();
    assert_eq!(relink.count("uploaded_blobs"), 1);
    assert_eq!(relink.count("shards_compiled"), 0);
}

#[test]
fn exact_mode_gives_llds_code() {
    let build = lua();
    let stage = Stage::new(&build);
    let server = Server::start();
    stage.ltod(&server).env("LTOD_MODE", "exact").succeeds();
    assert!(Comparison::of(&stage.output(), &build.lld_output().unwrap()).same_text);
}

#[test]
fn relinks_of_lua_redo_only_what_changed() {
    let work = |link: Outcome| (link.count("uploaded_blobs"), link.count("shards_compiled"));
    let mut server = Server::start();
    let mut stage = Stage::new(&lua());
    let cold = stage.ltod(&server).succeeds();
    assert_eq!(cold.count("shards_compiled"), cold.count("shards"));

    server.restart();
    let unchanged = stage.ltod(&server).succeeds();
    assert_eq!(unchanged.report["result_cache"], "hit");
    assert_eq!(work(unchanged), (0, 0));

    stage.update(&lua_after(&[Edit::comment_atop("lapi.c")]));
    assert_eq!(work(stage.ltod(&server).succeeds()), (1, 0));

    let compiler = Compiler::new(Program::Lua.variant().runnable()).unwrap();
    let elsewhere = Stage::new(&compiler.build_elsewhere(true).unwrap());
    let link = elsewhere.ltod(&server).succeeds();
    assert_eq!(link.count("shards_compiled"), 0);

    let mut edits = vec![Edit::comment_atop("lapi.c")];
    edits.extend(Edit::series(Program::Lua).unwrap());
    stage.update(&lua_after(&edits));
    // The function's result loses an attribute, which the shard with its table declares.
    assert_eq!(work(stage.ltod(&server).succeeds()), (1, 2));
    stage.project.write("edited.lua", "('ab'):reverse(1)");
    let edited = run(&stage.output(), &stage.project.path("edited.lua"));
    edited.assert_says("reverse takes one argument");

    let relinked = stage.outputs();
    stage.ltod(&Server::with_flags(&["--jobs", "1"])).succeeds();
    assert!(stage.outputs() == relinked, "a cold link differs");
}

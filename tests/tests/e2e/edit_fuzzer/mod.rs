//! Random programs, edited so that what a link knew of the whole program stops being true. After
//! each edit the relink must be byte for byte a cold link, and print what a host build prints.
//! `LTOD_FUZZ_EDITS` sets the number of edits, and `LTOD_FUZZ_SEED` the first program's seed.

mod build;
mod cold;
mod fact;
mod program;

use std::str::FromStr;

use ltod_tests::Server;
use rayon::prelude::*;
use serde_json::Value;

use build::{Build, Settings};
use cold::ColdServer;
use fact::Fact;
use program::Program;

const FEWEST_PROGRAMS: usize = 4;
const MOST_EDITS_TO_A_PROGRAM: usize = 25;

#[test]
fn relinks_after_random_edits_equal_cold_links_and_run() {
    fuzz_with(Settings::for_seed);
}

#[test]
fn so_do_outlined_ones() {
    fuzz_with(Settings::outlined);
}

fn fuzz_with(settings: fn(u64) -> Settings) {
    let edits: usize = setting("LTOD_FUZZ_EDITS", 12);
    let first_seed: u64 = setting("LTOD_FUZZ_SEED", 1);
    let edits_each = (edits / FEWEST_PROGRAMS).clamp(1, MOST_EDITS_TO_A_PROGRAM);
    let fuzzer = Fuzzer {
        settings,
        facts: Fact::all(),
        cached: Server::with_flags(&["--log-level", "warn"]),
    };
    let fuzz = |index: usize| {
        let left = edits - index * edits_each;
        fuzzer.fuzz(first_seed + index as u64, edits_each.min(left))
    };
    let programs = (0..edits.div_ceil(edits_each)).into_par_iter();
    let programs = programs.with_max_len(1).panic_fuse();
    // Threads that this test starts print into its own captured output.
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    let reports: Vec<_> = pool.install(|| programs.flat_map_iter(fuzz).collect());

    let total = |name: &str| -> u64 {
        let count = |reports: &Reports| reports.relink[name].as_u64().unwrap();
        reports.iter().map(count).sum()
    };
    let (compiled, shards) = (total("shards_compiled"), total("shards"));
    println!(
        "{} relinks compiled {compiled} of {shards} shards",
        reports.len()
    );
    assert!(compiled < shards, "no shard came from the cache");
    let uncut = reports.iter().filter(|it| it.cold["shards"] == 1).count();
    assert!(uncut <= reports.len() / 100, "{uncut} links had one shard");
    for Reports { cold, .. } in &reports {
        assert_eq!(cold["mode"], "planned", "{}", cold["mode_reason"]);
    }
}

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is no number"))
    };
    std::env::var(name).map_or(default, parse)
}

struct Fuzzer {
    settings: fn(u64) -> Settings,
    facts: Vec<Fact>,
    cached: Server,
}

/// Of the two links after one edit.
struct Reports {
    relink: Value,
    cold: Value,
}

impl Fuzzer {
    fn fuzz(&self, seed: u64, edits: usize) -> Vec<Reports> {
        let settings = (self.settings)(seed);
        let mut history = History {
            seed,
            settings,
            edits: Vec::new(),
        };
        let mut program = Program::new(seed, settings.is_cxx, &self.facts);
        let mut build = Build::new(settings);
        build.update(program.sources());
        build.link(&self.cached).succeeds();

        let mut cold_server = ColdServer::for_links(edits);
        let edit_and_check = |_| {
            history.edits.push(program.edit());
            build.update(program.sources());
            let relink = build.link(&self.cached).succeeds();
            let printed = build.project.run("app", &[]).assert_success().stdout;
            assert_eq!(printed, build.printed_on_host());
            let cold = cold_server.assert_same_outputs(&build);
            Reports {
                relink: relink.report,
                cold: cold.report,
            }
        };
        (0..edits).map(edit_and_check).collect()
    }
}

/// Says, if a check fails, what led to it.
struct History {
    seed: u64,
    settings: Settings,
    edits: Vec<String>,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Self {
                seed,
                settings,
                edits,
            } = self;
            let enough = FEWEST_PROGRAMS * edits.len().max(1);
            eprintln!("--- {settings:?}, after {edits:#?}");
            eprintln!("Repeat it with LTOD_FUZZ_SEED={seed} LTOD_FUZZ_EDITS={enough}");
        }
    }
}

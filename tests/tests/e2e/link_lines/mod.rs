//! Seeded random link lines, each linked by ltod and by Apple's ld64. See docs/testing.md.

mod world;

use std::collections::BTreeSet;

use fastrand::Rng;
use ltod_tests::{MachO, Server, Unwind};

use world::{ARCHIVES, FILES, OBJECTS, World};

/// Compiling takes longer than linking, so this many lines share their inputs.
const LINES_PER_WORLD: u64 = 10;

fn line(world: &World, rng: &mut Rng) -> String {
    let kind = ["-execute", "-dylib", "-bundle"][rng.usize(..3)];
    let mut inputs = vec!["f0.o".to_owned()];
    inputs.extend(
        (1..OBJECTS)
            .filter(|_| rng.u8(..12) > 0)
            .map(|file| format!("f{file}.o")),
    );
    inputs.extend(rng.bool().then(|| "codeless.o".to_owned()));
    for archive in 0..ARCHIVES {
        // Apple's linker does not hide bitcode.
        let ways = 3 + usize::from(world.is_native(archive));
        let way = ["-la#", "liba#.a", "-force_load liba#.a", "-hidden-la#"][rng.usize(..ways)];
        inputs.extend(vec![
            way.replace('#', &archive.to_string());
            rng.usize(1..3)
        ]);
    }
    for library in &world.libraries {
        let ways = match library.is_framework {
            true => [
                "-framework ",
                "-weak_framework ",
                "-needed_framework ",
                "-reexport_framework ",
            ],
            false => ["-l", "-weak-l", "-needed-l", "-reexport-l"],
        };
        let way = if rng.bool() {
            ways[0]
        } else {
            ways[rng.usize(1..3 + usize::from(kind == "-dylib"))]
        };
        let times = if library.is_restricted {
            usize::from(rng.u8(..20) == 0)
        } else {
            [0, 1, 1, 1, 1, 1, 1, 2][rng.usize(..8)]
        };
        inputs.extend(vec![format!("{way}{}", library.name); times]);
    }
    rng.shuffle(&mut inputs);

    let some_functions = |rng: &mut Rng| {
        (0..FILES)
            .filter(|_| rng.bool())
            .map(|it| format!("_f{it}*\n"))
            .collect::<String>()
    };
    world
        .project
        .write("list.txt", some_functions(rng) + "_mai?\n");
    world.project.write(
        "order.txt",
        some_functions(rng).replace('*', "") + "f1.o:_f1\n",
    );
    let mut flags = vec![kind, "-syslibroot root -L. -o out"];
    flags.extend(
        [
            None,
            None,
            Some("-exported_symbols_list list.txt"),
            Some("-unexported_symbols_list list.txt"),
        ][rng.usize(..4)],
    );
    let optional = [
        "-dead_strip",
        "-dead_strip_dylibs",
        "-order_file order.txt",
        "-undefined dynamic_lookup",
        "-no_implicit_dylibs",
    ];
    flags.extend(optional.into_iter().filter(|_| rng.u8(..4) == 0));
    format!("{} {}", flags.join(" "), inputs.join(" "))
}

/// What the two outputs must share. docs/differences.md has what is left out.
fn facts(file: &MachO) -> BTreeSet<String> {
    let mut commands = file.load_commands();
    commands.retain(|it| it != "LC_SOURCE_VERSION" && !it.starts_with("LC_SEGMENT_64 __DATA"));
    let imports = file
        .imports()
        .into_iter()
        .filter(|(name, _)| name != "dyld_stub_binder");
    let imports = imports.map(|(name, from)| {
        // Apple's linker binds what a dylib re-exports to that dylib itself.
        let library = from.trim_end_matches(" weak");
        let is_reexported =
            (commands.iter()).any(|it| it.starts_with("LC_REEXPORT") && it.contains(library));
        format!(
            "imports {name} from {}",
            if is_reexported {
                from.replace(library, "dynamic")
            } else {
                from.clone()
            }
        )
    });
    let exports = file
        .exports()
        .into_iter()
        .map(|name| format!("exports {name}"));
    imports.chain(exports).chain(commands.clone()).collect()
}

fn differences(world: &World, server: &Server, line: &str) -> (bool, Option<String>) {
    let project = &world.project;
    let read = || {
        (
            facts(&project.macho("out")),
            project.macho("out").unwind_coverage(),
        )
    };
    let apple = project.ld64().line(line).run();
    let expected = apple.status.success().then(read);
    let ours = project.ltod(server).many_shards().line(line).run();
    let difference = match (expected, ours.status.success().then(read)) {
        (None, None) => None,
        (Some(expected), Some(found)) => {
            let lost = |(name, unwind): &(&String, &Unwind)| {
                expected.1.get(*name).is_some_and(|it| it != *unwind)
            };
            let unwind: Vec<_> = found.1.iter().filter(lost).collect();
            let ours = Vec::from_iter(found.0.difference(&expected.0));
            let apples = Vec::from_iter(expected.0.difference(&found.0));
            let is_same = ours.is_empty() && apples.is_empty() && unwind.is_empty();
            (!is_same).then(|| format!("only ours: {ours:?} {unwind:?}\nonly Apple's: {apples:?}"))
        }
        _ => Some(format!("only one fails\n{}{}", apple.stderr, ours.stderr)),
    };
    (apple.status.success(), difference)
}

#[test]
fn random_lines_link_as_with_apples_linker() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count): (u64, u64) = (setting("LTOD_FUZZ_SEED", 0), setting("LTOD_LINK_LINES", 40));
    let server = Server::start();
    let (mut linked, mut different) = (0, 0);
    let seeds = Vec::from_iter(first..first + count);
    for seeds in seeds.chunk_by(|a, b| a / LINES_PER_WORLD == b / LINES_PER_WORLD) {
        let world = World::new(seeds[0] / LINES_PER_WORLD);
        for &seed in seeds {
            let line = line(&world, &mut Rng::with_seed(seed));
            let (succeeds, difference) = differences(&world, &server, &line);
            linked += u64::from(succeeds);
            if let Some(difference) = difference {
                println!("seed {seed}: {line}\n{difference}\n");
                different += 1;
            }
        }
    }
    println!("{linked} of {count} lines link");
    assert_eq!(different, 0);
    assert!(linked >= count / 2);
}

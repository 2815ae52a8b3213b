//! A restored object against the same IR compiled with its real lines and paths.

mod ranking;
mod sample;

use std::sync::LazyLock;

use ltod_debuginfo::{Error, restore};
use regex::Regex;
use sample::Sample;

/// Offsets differ, since a restored line always takes four bytes, and so do an object's addresses
/// of zero-filled variables, which come after the debug info.
static OFFSETS: LazyLock<Regex> = LazyLock::new(|| {
    let lines = r"(?m)^.*(file format|Compile Unit:|_length:|debug_line\[).*$";
    Regex::new(&format!(r"{lines}|DW_OP_(addr|const8u) 0x[0-9a-f]+")).unwrap()
});

fn assert_restored(arch: &str, flags: &str) -> Sample {
    let sample = Sample::compile(arch, flags);
    let has_placeholder = |object: &[u8]| object.windows(6).any(|it| it == b"<ltod:");
    assert!(has_placeholder(&sample.ranked));
    assert!(!has_placeholder(&sample.read("restored.o")));
    sample.run("llvm-dwarfdump-22 --verify restored.o");
    assert_same_dwarf(&sample, "restored.o", "real.o");

    // The linker follows every relocation and symbol, and dsymutil those of the debug info.
    let [restored, real] = ["restored", "real"].map(|name| {
        let link = format!(
            "ld64.lld-22 -arch {arch} -platform_version macos 11 11 -undefined dynamic_lookup \
             -no_uuid {name}.o"
        );
        sample.run(&format!("{link} -o {name}"));
        sample.run(&format!("dsymutil-22 {name}"));
        sample.run(&format!("{link} -S -o stripped"));
        sample.read("stripped")
    });
    assert!(restored == real, "the programs differ");
    assert_same_dwarf(&sample, "restored.dSYM", "real.dSYM");
    sample
}

fn assert_same_dwarf(sample: &Sample, restored: &str, real: &str) {
    let [restored, real] = [restored, real].map(|file| {
        let entries = sample.run(&format!("llvm-dwarfdump-22 --diff {file}"));
        let tables = sample.run(&format!(
            "llvm-dwarfdump-22 --debug-line --debug-macro {file}"
        ));
        OFFSETS.replace_all(&(entries + &tables), "").into_owned()
    });
    assert!(real.contains("70000"));
    for (restored, real) in restored.lines().zip(real.lines()) {
        assert_eq!(restored, real);
    }
    assert_eq!(restored.lines().count(), real.lines().count());
}

fn assert_lambdas_are_indexed(sample: &Sample) {
    let place = "<(lambda at sources/lambdas.cpp:18:23)>";
    for (name, tag) in [("Call", "subprogram"), ("Holder", "structure_type")] {
        let name = format!("{name}{place}");
        let found = sample.run_args("llvm-dwarfdump-22", &["--find", &name, "restored.o"]);
        assert!(found.contains(&format!("DW_TAG_{tag}")), "{name}: {found}");
    }
}

#[test]
fn dwarf_2_and_3() {
    assert_restored("x86_64", "-gdwarf-2");
    assert_restored("arm64", "-gdwarf-3");
}

#[test]
fn dwarf_4() {
    assert_lambdas_are_indexed(&assert_restored("arm64", "-gdwarf-4"));
    assert_restored("x86_64", "-gdwarf-4 -fdebug-macro");
}

#[test]
fn dwarf_5() {
    assert_lambdas_are_indexed(&assert_restored("arm64", "-gdwarf-5"));
    assert_restored("x86_64", "-gdwarf-5 -gembed-source");
}

#[test]
fn a_relative_compilation_directory_is_not_doubled() {
    assert_restored("arm64", "-gdwarf-4 -fdebug-compilation-dir=build");
}

#[test]
fn substitutions_of_another_unit_are_refused() {
    let sample = Sample::compile("arm64", "-gdwarf-5");
    let mut fewer_lines = sample.substitutions.clone();
    fewer_lines.lines.truncate(1);
    let refusal = restore(&sample.ranked, &fewer_lines);
    assert!(matches!(refusal, Err(Error::UnknownRank(_))));

    let mut fewer_files = sample.substitutions.clone();
    fewer_files.files.truncate(1);
    let refusal = restore(&sample.ranked, &fewer_files);
    assert!(matches!(refusal, Err(Error::UnknownPlaceholder(_))));
}

#[test]
fn damaged_objects_never_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    for flags in ["-gdwarf-4", "-gdwarf-5"] {
        let sample = Sample::compile("arm64", flags);
        let mut refused = 0;
        for _ in 0..1000 {
            let mut object = sample.ranked.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..object.len());
                object[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            refused += usize::from(restore(&object, &sample.substitutions).is_err());
        }
        assert!((1..1000).contains(&refused), "{refused} were refused");
        for length in (0..sample.ranked.len() / 2).step_by(61) {
            assert!(restore(&sample.ranked[..length], &sample.substitutions).is_err());
        }
    }
}

//! Runs libFuzzer on the target that `LTOD_FUZZ_TARGET` names, after writing its seeds to the
//! folder `LTOD_FUZZ_CORPUS`, if that is set.

#![no_main]

mod targets;

use std::{env, fs, path::Path, sync::LazyLock};

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("LTOD_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.expect("LTOD_FUZZ_TARGET names a target")
});

fn write_seeds() {
    let Some(corpus) = env::var_os("LTOD_FUZZ_CORPUS") else {
        return;
    };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        let path = Path::new(&corpus).join(format!("seed-{number}"));
        fs::write(path, seed).expect("the corpus folder is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.check)(input);
});

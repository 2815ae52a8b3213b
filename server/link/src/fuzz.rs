//! The parsers of the pipeline, without a store or workers, for the targets in `fuzz/`.

use bytes::Bytes;
use ltod_proto::Job;

use crate::{
    options::{Options, Target},
    read::{Directives, load},
};

/// Reads an object, a dynamic library or a stub, and returns how many symbols it has.
pub fn read_input(bytes: &[u8]) -> Option<usize> {
    let target = Target::new("arm64", "macos", "11.0").expect("a supported target");
    let contents = load::parse(bytes, &target)?;
    let mut count = contents.symbols().map(|table| table.symbols.len());
    for dylib in contents.dylibs() {
        Directives::default().read(&dylib.exports, true, &target);
        *count.get_or_insert(0) += dylib.exports.len();
    }
    count
}

/// Checks a job's flags, with `list` as each file that they read. Returns the link's roots.
pub fn read_flags(job: &Job, list: &[u8]) -> Option<Vec<String>> {
    let options = Options::parse(job, &|_| Ok(Bytes::copy_from_slice(list))).ok()?;
    options.exports.hides("_main");
    Some(options.roots)
}

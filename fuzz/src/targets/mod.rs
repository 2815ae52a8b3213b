//! What is fuzzed. `server/tests/parsers.rs` runs the same targets on seeded mutations.

mod checks;
mod seeds;

pub struct Target {
    pub name: &'static str,
    /// Returns whether the parser accepted the input. Panics if it misbehaved.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),*) => {
        &[$(Target { name: stringify!($name), check: checks::$name, seeds: seeds::$name }),*]
    };
}

pub const TARGETS: &[Target] = targets![
    command_line,
    lists,
    archive,
    object,
    stub,
    debug_info,
    request
];

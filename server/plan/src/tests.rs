//! The planner through its public API. Functions here are tiny or huge, so that no test depends on
//! where a threshold lies.

mod definition;
mod outcome;
mod program;
mod random;

mod arguments;
mod constants;
mod debug_info;
mod facts;
mod fingerprints;
mod inlining;
mod module_state;
mod names;
mod neighbours;
mod properties;
mod resolution;

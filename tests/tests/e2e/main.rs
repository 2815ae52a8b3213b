//! Every end-to-end test, in one binary so that it is linked once. See docs/testing.md.

mod access;
mod build_systems;
mod classic;
mod containment;
mod corpus;
mod csmith;
mod debug_info;
mod diagnostics;
mod fixtures;
mod inspect;
mod languages;
mod limits;
mod outputs;
mod packages;
mod relink;
mod remote_cache;
mod resilience;
mod resolution;
mod resolution_libraries;
mod resolution_random;
mod scheduling;
mod service;
mod shim;
mod store;
mod warming;
mod workers;

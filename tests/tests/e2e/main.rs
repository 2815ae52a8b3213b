//! Every end-to-end test, in one binary so that it is linked once. See docs/testing.md.

mod access;
mod build_systems;
mod containment;
mod corpus;
mod csmith;
mod debug_info;
mod fixtures;
mod languages;
mod limits;
mod packages;
mod relink;
mod remote_cache;
mod resilience;
mod scheduling;
mod service;
mod shim;
mod store;
mod warming;
mod workers;

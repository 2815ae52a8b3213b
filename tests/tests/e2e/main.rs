//! Every end-to-end test, in one binary so that it is linked once. See docs/testing.md.
mod access;
mod limits;
mod resilience;
mod service;
mod store;
mod warming;

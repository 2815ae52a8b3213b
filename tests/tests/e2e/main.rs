//! Every end-to-end test, in one binary so that it is linked once. See docs/testing.md.

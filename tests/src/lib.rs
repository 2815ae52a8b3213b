//! End-to-end tests, the corpus and the benchmark.

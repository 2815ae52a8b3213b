//! The link pipeline: read, resolve, optimize, emit.

//! The LLVM bridge and the worker process built on it.

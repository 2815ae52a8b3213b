//! The LLVM bridge and the worker process built on it.
//!
//! LLVM keeps global state and aborts on bad input, so the daemon never calls it: it starts
//! `ltod worker` processes, which run [`run_worker`]. LLVM's C API can neither take symbol
//! resolutions nor write part of a module, so the work itself is C++, in `cpp/`.

mod convert;
mod ffi;
mod sink;
mod streams;
mod worker;

pub use worker::run_worker;

/// A hash of all of our own that decides what a job gives: this crate's sources, the jobs' types,
/// and the flags that the bridge is compiled with.
pub const BRIDGE_ID: &str = env!("LTOD_BRIDGE_ID");

/// The flags that this build took from its environment as well.
pub const BRIDGE_CXXFLAGS: &str = env!("LTOD_BRIDGE_CXXFLAGS");

/// The version of the LLVM library that is loaded.
pub fn llvm_version() -> String {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the call only writes the three integers.
    unsafe { llvm_sys::core::LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    format!("{major}.{minor}.{patch}")
}

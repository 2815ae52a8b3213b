//! The harness behind the end-to-end tests, the corpus and the benchmark.
//!
//! Every helper panics with the failing command's output, so a test reads as plain steps:
//!
//! ```no_run
//! use ltod_tests::{Arch, Project, Server};
//!
//! let server = Server::start();
//! let project = Project::runnable(Arch::X86_64);
//! project.bitcode("main.c", "int main(void) { return 42; }");
//! let link = project.ltod(&server).line("-o app main.o").succeeds();
//! assert_eq!(link.count("shards"), 1);
//! assert_eq!(project.macho("app").functions(), ["_main"]);
//! assert_eq!(project.run("app", &[]).code(), 42);
//! ```

mod bucket;
pub mod calls;
pub mod corpus;
mod dwarf;
mod growth;
mod link;
mod loader;
mod macho;
mod process;
mod project;
mod running;
mod server;
mod sizes;
pub mod swift;
mod target;
pub mod toolchain;
mod waiting;

pub use bucket::Bucket;
pub use dwarf::Dsym;
pub use growth::Growth;
pub use link::Link;
pub use loader::loader_command;
pub use macho::{DebugMapEntry, MachO, Section, Symbol, Unwind};
pub use process::{Outcome, Run};
pub use project::{Code, Project};
pub use running::Process;
pub use server::Server;
pub use target::{Arch, Headers, Platform, Target};
pub use waiting::wait_until;

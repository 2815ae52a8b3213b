use std::process::ExitCode;

#[cfg(all(target_os = "linux", feature = "linux"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ltod::run().unwrap_or_else(|error| {
        eprintln!("ltod: error: {error:#}");
        ExitCode::FAILURE
    })
}

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ltod::run().unwrap_or_else(|error| {
        eprintln!("ltod: error: {error:#}");
        ExitCode::FAILURE
    })
}

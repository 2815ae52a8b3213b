fn main() -> std::process::ExitCode {
    ltod_client::shim::main(std::env::args_os().skip(1).collect())
}

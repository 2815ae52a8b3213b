fn main() -> std::process::ExitCode {
    ltod_client::ctl::main()
}

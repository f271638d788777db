fn main() -> std::process::ExitCode {
    memleak_daemon::run()
}

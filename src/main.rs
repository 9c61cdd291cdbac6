fn main() -> std::process::ExitCode {
    loop_review::run()
}

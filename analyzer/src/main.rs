fn main() -> std::process::ExitCode {
    gpuleak_analyzer::commands::main()
}

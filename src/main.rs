fn main() -> std::process::ExitCode {
    task_topology::run(std::env::args_os())
}

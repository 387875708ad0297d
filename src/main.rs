/// A large graph is a great many small strings, and the system's allocator spends a third of a
/// report's time on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    task_topology::run(std::env::args_os())
}

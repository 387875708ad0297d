//! Measures the time that `topo run` adds to its workers' time: `cargo bench --bench run`.

#![allow(clippy::disallowed_methods, clippy::unwrap_used, clippy::print_stdout)]

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use wait4::Wait4;

const TOPO: &str = env!("CARGO_BIN_EXE_topo");
const HANDLERS: usize = 40;
const ATTEMPTS: usize = HANDLERS + 1;
const RUNS: usize = 3;
const WORK: &str = "echo done > $TOPO_NODE.txt";

/// Creates a repository of `files` 1 KB files, with unfinished middleware and handler nodes.
fn job(files: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for nth in 0..files {
        let file = folder.path().join(format!("src/m{}/f{nth}.txt", nth / 50));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{nth:>15}\n").repeat(64)).unwrap();
    }
    let node = |id: String, deps| {
        let file = format!("{id}.txt");
        json!({"id": id, "deps": deps, "verify": format!("test -e {file}"), "files": file})
    };
    let handlers = (0..HANDLERS).map(|nth| node(format!("h{nth}"), "middleware"));
    let graph: Vec<_> = [node("middleware".into(), "")].into_iter().chain(handlers).collect();
    let script = r#"git init -q && "$0" init && printf %s "$1" | "$0" add && git add -A &&
        git -c user.name=bench -c user.email=bench@example.com commit -qm start && git gc -q"#;
    let made =
        quiet("sh", folder.path()).args(["-c", script, TOPO, &json!(graph).to_string()]).status();
    assert!(made.unwrap().success());
    folder
}

fn quiet(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Returns the median run time in seconds, and the peak megabytes of any one process.
fn measure(files: usize, jobs: usize, worker: &str) -> (f64, u64) {
    let once = |_| {
        let (folder, jobs) = (job(files), jobs.to_string());
        let began = Instant::now();
        let used = quiet(TOPO, folder.path())
            .args(["run", "--jobs", &jobs, "--exec", worker])
            .spawn()
            .unwrap()
            .wait4()
            .unwrap();
        assert!(used.status.success());
        (began.elapsed().as_secs_f64(), used.rusage.maxrss >> 20)
    };
    let mut runs: Vec<_> = (0..RUNS).map(once).collect();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    (runs[RUNS / 2].0, runs.iter().map(|run| run.1).max().unwrap())
}

fn main() {
    let ideal = 2.0 * (1 + HANDLERS.div_ceil(8)) as f64;
    for files in [0, 5_000] {
        let (seconds, megabytes) = measure(files, 8, &format!("sleep 2; {WORK}"));
        println!(
            "2 s workers, 8 jobs, {files} files: {seconds:.2} s, {:.2} of the ideal {ideal} s, {megabytes} MB",
            seconds / ideal
        );
    }
    for jobs in [1, 8] {
        let (seconds, megabytes) = measure(5_000, jobs, WORK);
        println!(
            "instant workers, --jobs {jobs}, 5000 files: {:.0} ms an attempt, {megabytes} MB",
            1e3 * seconds / ATTEMPTS as f64
        );
    }
    let flood = format!("[ $TOPO_NODE != middleware ] || yes | head -c 1000000000; {WORK}");
    println!("a worker that prints 1 GB: {} MB", measure(0, 8, &flood).1);
}

//! Time and peak memory of the binary on graphs of 100,000 nodes: `cargo bench --bench scale`.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

const NODES: usize = 100_000;
const RUNS: usize = 3;

/// The edges and paths of the nth node.
type Shape = fn(usize) -> String;

const SHAPES: [(&str, Shape); 3] = [
    ("chain", |n| {
        format!(
            "data-files=\"src/f{n}.py\" data-deps=\"{}\"",
            n.checked_sub(1).map_or(String::new(), |dep| format!("n{dep}"))
        )
    }),
    ("all ready", |n| format!("data-files=\"src/f{n}.py\"")),
    ("all ready, sharing one file", |n| format!("data-files=\"src/f{n}.py src/routes.py\"")),
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("topology.html");
    println!("| {NODES} nodes | command | seconds | peak MB |\n|---|---|---|---|");
    for (name, shape) in SHAPES {
        write_topology(&file, shape)?;
        for command in ["validate", "frontier"] {
            let mut runs =
                (0..RUNS).map(|_| measure(command, &file)).collect::<Result<Vec<_>, _>>()?;
            runs.sort();
            let (time, bytes) = runs[RUNS / 2];
            println!(
                "| {name} | `{command}` | {:.2} | {} |",
                time.as_secs_f64(),
                bytes / 1_000_000
            );
        }
    }
    Ok(())
}

fn write_topology(file: &Path, shape: Shape) -> std::io::Result<()> {
    let article = |n| {
        let tag = format!(
            "<article class=\"node\" id=\"n{n}\" data-status=\"todo\" {} data-verify=\"make test-{n}\">",
            shape(n)
        );
        format!("{tag}\n  <h3>n{n} — Task number {n}</h3>\n</article>\n")
    };
    std::fs::write(
        file,
        format!(
            "<!doctype html>\n<main id=\"graph\">\n{}</main>\n",
            (0..NODES).map(article).collect::<String>()
        ),
    )
}

fn measure(command: &str, file: &Path) -> Result<(Duration, u64), Box<dyn Error>> {
    let started = Instant::now();
    let mut topo = Command::new(env!("CARGO_BIN_EXE_topo"));
    let ended =
        topo.arg(command).arg(file).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
    if !ended.status.success() {
        return Err(format!("`topo {command}` failed: {}", ended.status).into());
    }
    Ok((started.elapsed(), ended.rusage.maxrss))
}

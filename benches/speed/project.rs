//! A scratch project, and helpers that measure commands run in it.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const TOPO: &str = env!("CARGO_BIN_EXE_topo");
pub const MEASURE: &str = "--measure";
pub const FILE: &str = "project/topology/topology.html";

pub struct Project(TempDir);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub megabytes: f64,
}

impl Project {
    pub fn new() -> Result<Self> {
        let project = Self(tempfile::tempdir()?);
        fs::create_dir(project.0.path().join("project"))?;
        Ok(project)
    }

    /// Writes a file. `name` is relative to the scratch folder, whose `project` is the project.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        Ok(fs::write(path, contents)?)
    }

    /// Writes a graph with the ids `n0`, `n1` and so on. `attributes` gives each node's attributes.
    pub fn write_graph(
        &self,
        proof: &str,
        nodes: usize,
        attributes: impl Fn(usize) -> String,
        more: &str,
    ) -> Result<()> {
        let article = |n| {
            let tag = format!("<article class=\"node\" id=\"n{n}\" {}>", attributes(n));
            format!("{tag}\n  <h3>n{n} — Task number {n}</h3>\n</article>\n")
        };
        let articles: String = (0..nodes).map(article).collect();
        let head = format!(
            "<meta name=\"th:workdir\" content=\"..\">\n<meta name=\"th:proof\" content=\"{proof}\">"
        );
        self.write(
            FILE,
            format!("<!doctype html>\n{head}\n<main id=\"graph\">\n{articles}{more}</main>\n"),
        )
    }

    /// Runs a command, which has to succeed.
    pub fn run(&self, line: &[&str]) -> Result<Cost> {
        let scratch = self.0.path();
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(MEASURE)
            .arg(scratch.join("cost"))
            .args(line)
            .current_dir(scratch.join("project"))
            .env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", scratch);
        command.stdin(Stdio::null()).stdout(File::create(scratch.join("stdout"))?);
        command.stderr(File::create(scratch.join("stderr"))?);

        if !command.status()?.success() {
            let said = fs::read_to_string(scratch.join("stderr"))?;
            return Err(format!("`{}` failed:\n{said}", line[..line.len().min(4)].join(" ")).into());
        }
        let [seconds, cpu_seconds, megabytes] =
            serde_json::from_slice(&fs::read(scratch.join("cost"))?)?;
        Ok(Cost { seconds, cpu_seconds, megabytes })
    }

    /// Runs a command that must succeed and print `expected`, so that a wrong answer is not timed.
    pub fn expect(&self, line: &[&str], expected: &str) -> Result<Cost> {
        let cost = self.run(line)?;
        match self.printed()?.contains(expected) {
            true => Ok(cost),
            false => Err(format!("`{}` did not print {expected:?}", line.join(" ")).into()),
        }
    }

    pub fn printed(&self) -> Result<String> {
        Ok(fs::read_to_string(self.0.path().join("stdout"))?)
    }

    /// Waits a second, because neither `topo` nor git trusts the timestamps of a brand-new file.
    pub fn settle(&self) -> Result<()> {
        self.run(&["sync"]).map(|_| std::thread::sleep(Duration::from_secs(1)))
    }
}

/// Runs `line`, and writes its cost to `report`. Runs in a separate small process, because a
/// child's peak memory starts at its parent's, and the benchmark's would hide a lower peak.
pub fn measure(report: &str, line: &[String]) -> Result<()> {
    let started = Instant::now();
    let ended = Command::new(&line[0]).args(&line[1..]).spawn()?.wait4()?;
    let (seconds, used) = (started.elapsed().as_secs_f64(), ended.rusage);
    let cost = [seconds, (used.utime + used.stime).as_secs_f64(), used.maxrss as f64 / 1e6];
    fs::write(report, serde_json::to_vec(&cost)?)?;
    if ended.status.success() { Ok(()) } else { Err(ended.status.to_string().into()) }
}

/// Returns each command's median cost. The commands alternate, so that load affects them equally.
pub fn race<const N: usize>(
    runs: usize,
    rivals: [&dyn Fn() -> Result<Cost>; N],
) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (costs, rival) in costs.iter_mut().zip(rivals) {
            costs.push(rival()?);
        }
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[runs / 2]
    }))
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seconds {
            ..1.0 => write!(f, "{:.0} ms, {:.0} MB", self.seconds * 1e3, self.megabytes),
            seconds => write!(f, "{seconds:.1} s, {:.0} MB", self.megabytes),
        }
    }
}

/// The dependencies of node `n`: in layers of a hundred, each waits for two of the previous layer.
pub fn layered(n: usize) -> Vec<usize> {
    let above = n.checked_sub(100);
    above.map_or(Vec::new(), |above| vec![above, above - above % 100 + (above + 1) % 100])
}

pub fn words(prefix: &str, numbers: impl IntoIterator<Item = usize>) -> String {
    Vec::from_iter(numbers.into_iter().map(|n| format!("{prefix}{n}"))).join(" ")
}

//! A scratch project, and assertions on what `topo` prints.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const TOPO: &str = env!("CARGO_BIN_EXE_topo");
pub const FILE: &str = "topology/topology.html";

pub fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

/// A program that `tests/setup` installs from the lists in `tests/tools`.
pub fn tool(name: &str) -> String {
    let path = format!("{}/tests/tools/conda/bin/{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&path).exists(), "run tests/setup first");
    path
}

pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(data(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "html"));
    files.sort();
    assert!(!files.is_empty());
    files
}

/// Waits for something that another process is about to do.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Gives this process's children the default action for HUP. Under `nohup` they would inherit an
/// ignored signal, but a handler is never inherited.
pub fn let_children_get_hangups() {
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::<AtomicBool>::default()).unwrap();
}

/// The project is a folder inside the scratch one, so that gates can log their runs in `..`.
pub struct Project {
    pub root: PathBuf,
    /// The kind of checkout that its runs use.
    pub checkout: &'static str,
    /// More variables for its commands.
    pub env: Vec<(&'static str, String)>,
    _scratch: TempDir,
}

impl Project {
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("shop");
        fs::create_dir(&root).unwrap();
        // Plain `cargo test` cannot count on bubblewrap. `tests/run` repeats the tests with it.
        let checkout =
            if std::env::var_os("TEST_MOUNTED").is_some() { "mounted" } else { "copied" };
        Self { root, checkout, env: Vec::new(), _scratch: scratch }
    }

    /// For a test of what only a copied checkout allows, or of gates in the user's tree.
    pub fn copied(self) -> Self {
        Self { checkout: "copied", ..self }
    }

    pub fn is_mounted(&self) -> bool {
        self.checkout == "mounted"
    }

    /// Puts `folder` first on the PATH of its commands.
    pub fn prefer_programs_in(&mut self, folder: &Path) {
        self.env.push(("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())));
    }

    /// A project after `topo init` and `topo add < json`.
    pub fn with(json: Value) -> Self {
        let project = Self::empty();
        project.topo("init").ok();
        project.feed("add", &json.to_string()).ok();
        project
    }

    /// A project with a handwritten file, whose workdir is the project and whose proof is optional.
    pub fn typed(graph: &str) -> Self {
        let project = Self::empty();
        let head = "<head>\n<meta name=\"th:workdir\" content=\"..\">\n</head>";
        project.write(
            FILE,
            &format!(
                "<!doctype html>\n<html>\n{head}\n<body>\n\
            <main id=\"graph\">\n{graph}\n</main>\n</body>\n</html>\n"
            ),
        );
        project
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path(".."));
        command
            .env("TMPDIR", self.root.parent().unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TOPO_CHECKOUT", self.checkout)
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    /// `line` is split at spaces.
    pub fn topo(&self, line: &str) -> Ran {
        self.topo_args(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn topo_args(&self, args: &[&str]) -> Ran {
        Ran::from(self.command(TOPO).args(args).output().unwrap())
            .of(format!("topo {}", args.join(" ")))
    }

    pub fn spawn(&self, line: &str) -> std::process::Child {
        self.command(TOPO)
            .args(line.split(' '))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn feed(&self, line: &str, input: &str) -> Ran {
        let mut child = self.spawn(line);
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Ran::from(child.wait_with_output().unwrap()).of(format!("topo {line} < input"))
    }

    /// A shell script, in which `topo` is the binary under test and git has an identity.
    pub fn sh(&self, script: &str) -> Ran {
        let prelude = "set -e; topo() { \"$TOPO\" \"$@\"; }; \
            git() { command git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main \"$@\"; }";
        let output = self
            .command("sh")
            .env("TOPO", TOPO)
            .args(["-c", &format!("{prelude}\n{script}")])
            .output();
        Ran::from(output.unwrap()).of(script.into())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "no {from} in {name}");
        self.write(name, &self.read(name).replacen(from, to, 1));
    }

    /// The words that gates have appended to `../runs` since the last call.
    pub fn runs(&self) -> String {
        let runs = fs::read_to_string(self.path("../runs")).unwrap_or_default();
        self.write("../runs", "");
        runs.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Every node's state, in document order.
    pub fn states(&self) -> String {
        let status = self.topo("status --json").ok().json();
        status["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| node["state"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn show(&self, id: &str) -> Value {
        self.topo(&format!("show {id} --json")).ok().json()
    }

    pub fn is_complete(&self) -> bool {
        self.topo("status --json").ok().json()["complete"].as_bool().unwrap()
    }

    /// Runs `action`, and checks that it left the topology byte for byte as it was.
    #[track_caller]
    pub fn unchanged_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let before = fs::read(self.path(FILE)).unwrap();
        let result = action();
        assert!(fs::read(self.path(FILE)).unwrap() == before, "the topology was changed");
        result
    }
}

#[derive(Debug)]
pub struct Ran {
    /// The command as it was typed, if it was one line of a test.
    pub line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { line: String::new(), code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    pub fn of(self, line: String) -> Self {
        Self { line, ..self }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn notes(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr:\n{}", self.stderr);
        self
    }

    /// The output, which has to match the command's schema.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    #[track_caller]
    pub fn parse(&self, line: &str) -> Value {
        let value = serde_json::from_str(line).unwrap();
        crate::schemas::check_output(&self.line, &value);
        value
    }
}

/// SplitMix64, so that a seed gives the same sequence on every machine.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e3779b97f4a7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d049bb133111eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn one_in(&mut self, bound: usize) -> bool {
        self.below(bound) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

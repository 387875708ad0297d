//! Jobs for `topo run`: a project in git, scripted workers, and what a run reports.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Project, Ran, TOPO};

/// A node that is done when `ID.txt` says so.
pub fn task(id: &str, deps: &str) -> Value {
    json!({"id": id, "deps": deps, "files": format!("{id}.txt"), "verify": format!("grep -qx done {id}.txt")})
}

/// `node` with some fields added or replaced.
pub fn with(mut node: Value, fields: Value) -> Value {
    node.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    node
}

/// A script that does the work of a [`task`].
pub const HONEST: &str = "echo done > $TOPO_NODE.txt";

/// For workers: `as_owner SCRIPT` has the test run a script in the user's tree, which a mounted
/// checkout cannot write.
pub const AS_OWNER: &str = r#"as_owner() {
    printf %s "$1" > ~/owner.new; mv ~/owner.new ~/owner.sh
    while [ -e ~/owner.sh ]; do sleep 0.01; done
}"#;

/// For workers: `await NAME` waits for a file in the scratch folder, which is their home.
const PRELUDE: &str = r#"await() { until [ -e ~/"$1" ]; do sleep 0.02; done; }
case $TOPO_STAGE in
do) cat > ~/"brief-$TOPO_NODE-$TOPO_ATTEMPT"; echo "$TOPO_NODE" >> ~/runs;;
*) question=$(cat); printf '%s\n' "$question" >> ~/"asked-$TOPO_STAGE"; echo "$TOPO_STAGE:$TOPO_NODE" >> ~/runs;;
esac"#;

/// A review, whose evidence is `quote` at the first line of `file`.
pub fn verdict(verdict: &str, file: &str, quote: &str) -> Value {
    let evidence = json!([{"file_line": format!("{file}:1"), "quote": quote, "what_it_proves": "it is faked"}]);
    json!({
        "lens": "any", "claim_under_test": "it works", "verdict": verdict, "reasoning": format!("I say {verdict}"),
        "evidence": if file.is_empty() { json!([]) } else { evidence }, "severity": "low", "new_followup_nodes": [],
    })
}

pub fn approval() -> Value {
    verdict("claim_holds", "", "")
}

/// A shell command that prints `value`.
pub fn print(value: &Value) -> String {
    format!("printf %s '{}'", value.to_string().replace('\'', r"'\''"))
}

/// A worker that has a script for each stage.
pub fn staged(stages: &[(&str, &str)]) -> String {
    let arms: String =
        stages.iter().map(|(stage, script)| format!("{stage}) {script};;\n")).collect();
    format!("case $TOPO_STAGE in\n{arms}*) exit 9;; esac")
}

impl Project {
    /// A repository with one commit, containing the graph and whatever the script `files` creates.
    pub fn job(files: &str, nodes: Value) -> Self {
        let project = Self::empty();
        project.sh(&format!("git init -q; {files}\ntopo init")).ok();
        project.feed("add", &nodes.to_string()).ok();
        project.sh("git add -A; git commit -qm start").ok();
        project
    }

    pub fn start_run(&self, worker: &str, flags: &str) -> Child {
        self.start_with("run", worker, flags)
    }

    /// Runs any command that takes `--exec`.
    pub fn start_with(&self, name: &str, worker: &str, flags: &str) -> Child {
        let mut command = self.command(TOPO);
        command
            .args([name, "--exec", &format!("{AS_OWNER}\n{PRELUDE}\n{worker}")])
            .args(flags.split_whitespace());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// `worker` is a shell script. Its brief is saved for [`Self::brief`], and its node for `runs`.
    pub fn run(&self, worker: &str, flags: &str) -> Ran {
        self.with_owner(|| finish(self.start_run(worker, flags))).of(format!(
            "topo run --exec WORKER {flags}"
        )
        .trim()
        .into())
    }

    /// Runs the scripts that workers give to `as_owner`, for as long as `action` takes.
    pub fn with_owner<T>(&self, action: impl FnOnce() -> T) -> T {
        let (sender, ended) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|threads| {
            threads.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(10))
                    == Err(RecvTimeoutError::Timeout)
                {
                    if let Ok(script) = fs::read_to_string(self.path("../owner.sh")) {
                        self.sh(&script);
                        fs::remove_file(self.path("../owner.sh")).unwrap();
                    }
                }
            });
            let _until_done = sender;
            action()
        })
    }

    pub fn brief(&self, id: &str, attempt: u32) -> String {
        self.read(&format!("../brief-{id}-{attempt}"))
    }

    /// Every prompt that was sent at a stage of judgement.
    pub fn asked(&self, stage: &str) -> String {
        self.read(&format!("../asked-{stage}"))
    }

    pub fn await_file(&self, name: &str) {
        crate::support::eventually(name, || self.path(name).exists());
    }

    /// The outcomes of a node's attempts.
    pub fn history(&self, id: &str) -> String {
        let attempts = self.show(id)["attempts"].as_array().unwrap().clone();
        attempts
            .iter()
            .map(|attempt| attempt["outcome"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Everything outside `.git` and the workspace: folders, links, modes and contents.
    pub fn files(&self) -> BTreeMap<PathBuf, String> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let name = path.strip_prefix(&self.root).unwrap().to_owned();
                if name != Path::new(".git") && name != Path::new("topology") {
                    files.insert(name, describe(&path));
                    folders.extend((path.is_dir() && !path.is_symlink()).then_some(path));
                }
            }
        }
        files
    }

    /// `HEAD`, the index byte for byte, the stash, every ref and the list of worktrees.
    pub fn git_state(&self) -> String {
        let script = "cat .git/HEAD .git/config; cksum .git/index; git stash list; git for-each-ref; git worktree list";
        self.sh(script).ok().stdout
    }

    /// The processes whose home is this project's scratch folder, and the temp roots in it.
    pub fn leftovers(&self) -> Vec<String> {
        let home = format!("HOME={}", self.path("..").display());
        let ps = if cfg!(target_os = "linux") {
            ["axeww", "-o", "command"]
        } else {
            ["-axEww", "-o", "command"]
        };
        let listing = std::process::Command::new("ps").args(ps).output().unwrap().stdout;
        let listing = String::from_utf8_lossy(&listing).into_owned();
        let processes = listing.lines().filter(|line| line.contains(&home)).map(String::from);
        let names = fs::read_dir(self.path(".."))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        processes.chain(names.filter(|name| name.starts_with("topo-yard"))).collect()
    }
}

fn describe(path: &Path) -> String {
    match path.symlink_metadata().unwrap() {
        found if found.is_symlink() => {
            format!("link to {}", fs::read_link(path).unwrap().display())
        }
        found if found.is_dir() => format!("folder {:o}", found.permissions().mode()),
        found => format!(
            "{:o} {}",
            found.permissions().mode() & 0o777,
            fs::read(path).unwrap().escape_ascii()
        ),
    }
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

impl Ran {
    /// The events of one kind that `run --json` printed.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| self.parse(line));
        events.filter(|event| event["event"] == kind).collect()
    }
}

//! The job that each kind of project must finish: two changes side by side with no configuration,
//! and then, with a `th:setup`, one that adds a dependency and one that uses it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::{Project, Ran, TOPO};

pub struct ProjectJob<'a> {
    /// How the user sets the project up, and the command that runs its tests.
    pub install: &'a str,
    pub test: &'a str,
    pub setup: &'a str,
    pub changes: [Change<'a>; 4],
    /// Parts of the paths that the project's gates write in the tree that they run in.
    pub gates_write: &'a [&'a str],
    /// Whether the third change is to a manifest, so that the seal needs a checkout.
    pub changes_manifest: bool,
}

pub struct Change<'a> {
    pub files: &'a str,
    pub work: &'a str,
    pub gate: &'a str,
}

const IDS: [(&str, &str); 4] = [("one", ""), ("two", ""), ("adds", "one two"), ("uses", "adds")];

/// The first two wait for each other, to show that they work at the same time.
const WORKER: &str = r#"set -e; touch "$SCRATCH/work/began-$TOPO_NODE"
    until [ -e "$SCRATCH/work/began-one" ] && [ -e "$SCRATCH/work/began-two" ]; do sleep 0.05; done
    . "$SCRATCH/work/$TOPO_NODE""#;

impl ProjectJob<'_> {
    /// `project` has the project's files, and no repository yet.
    pub fn assert_finishes(&self, project: &Project) {
        project.sh("git init -q; topo init; git add -A; git commit -qm start").ok();
        let is_sandboxed = std::env::var_os("TEST_SANDBOX").is_some();
        if is_sandboxed {
            project.sh("mkdir ../work; topo config sandbox true; topo config sandbox-writes '$SCRATCH/work'").ok();
        }
        as_user(project, &format!("{} && {}", self.install, self.test)).ok();
        let git = project.git_state();

        let before = self.environment(project);
        self.run(project, 0);
        self.assert_untouched(project, &before, if is_sandboxed { &[] } else { self.gates_write });

        project.topo_args(&["config", "setup", self.setup]).ok();
        let before = self.environment(project);
        let ran = self.run(project, 2);
        let has_gates_in_tree = !is_sandboxed && (!project.is_mounted() || !self.changes_manifest);
        let written = if has_gates_in_tree { self.gates_write } else { &[] };
        self.assert_untouched(project, &before, written);
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert_eq!(
            said.contains(&format!("with `{}`", self.setup)),
            self.changes_manifest,
            "{said}"
        );
        assert_eq!(project.git_state(), git);

        // No gate has run in the user's tree, and one that first builds an unignored file fails a seal.
        if is_sandboxed && !self.changes_manifest {
            as_user(project, self.changes[3].gate).ok();
        }
        // The user does as they were told, and then their own tree passes.
        as_user(project, &format!("{} && {} && topo seal --check", self.setup, self.test)).ok();
        project.topo("branch work").ok();
        let files = self.changes.iter().map(|change| change.files).collect::<Vec<_>>().join(" ");
        project.sh(&format!("git add -N {files}; git diff --exit-code work -- {files}")).ok();
    }

    /// `passes` is a `sed` command that prints each count of passes in the output of the project's
    /// tests. It is `None` if they have no runner.
    pub fn assert_counts_are_the_runners_own(&self, project: &Project, passes: Option<&str>) {
        project.feed("add", &json!([{"id": "suite", "verify": self.test}]).to_string()).ok();
        as_user(project, "topo verify suite").ok();
        let own = passes.map(|sed| {
            let counts = as_user(project, &format!("{} | sed -nE '{sed}'", self.test)).ok().stdout;
            counts.lines().map(|count| count.parse::<u64>().unwrap()).sum::<u64>()
        });
        assert_eq!(project.show("suite")["tests"]["passed"].as_u64(), own);
        assert_ne!(own, Some(0));
    }

    /// Adds two nodes, and runs them to the seal with workers that run the tests before they finish.
    fn run(&self, project: &Project, first: usize) -> Ran {
        let pair = || IDS.iter().zip(&self.changes).skip(first).take(2);
        for (&(id, deps), Change { files, work, gate }) in pair() {
            let script = format!("{work}\n( {gate} ) || exit\n( {} ) || exit\n", self.test);
            project.write(&format!("../work/{id}"), &script);
            let node = json!({"id": id, "deps": deps, "files": files, "verify": gate});
            project.feed("add", &json!([node]).to_string()).ok();
        }
        let ran = as_user(project, r#"topo run --max-time 20m --exec "$WORKER""#).ok();
        assert!(project.is_complete());
        pair().for_each(|((id, _), _)| assert_eq!(project.history(id), "landed", "{ran:?}"));
        ran
    }

    /// The files that are not in git and not the job's own: what the user installed or built.
    fn environment(&self, project: &Project) -> BTreeMap<PathBuf, String> {
        let own = self.changes.iter().map(|change| change.files).collect::<Vec<_>>().join(" ");
        let list = project.sh("git ls-files -z --others").ok().stdout;
        let names = list.split_terminator('\0').filter(|name| !name.starts_with("topology/"));
        let names = names.filter(|name| own.split(' ').all(|own| own != *name));
        names.map(|name| (name.into(), digest(&project.path(name)))).collect()
    }

    #[track_caller]
    fn assert_untouched(&self, project: &Project, was: &BTreeMap<PathBuf, String>, but: &[&str]) {
        let now = self.environment(project);
        let differs = |name: &&PathBuf| was.get(*name) != now.get(*name);
        let is_excused = |name: &PathBuf| but.iter().any(|it| name.to_str().unwrap().contains(it));
        let changed = was.keys().chain(now.keys()).filter(differs).filter(|it| !is_excused(it));
        assert!(!was.is_empty());
        assert_eq!(Vec::from_iter(changed), Vec::<&PathBuf>::new());
    }
}

fn digest(path: &std::path::Path) -> String {
    use sha2::Digest;
    match std::fs::read_link(path) {
        Ok(target) => format!("link to {}", target.display()),
        Err(_) => format!("{:?}", sha2::Sha256::digest(std::fs::read(path).unwrap())),
    }
}

/// Runs `script` with the user's own toolchains and registries.
fn as_user(project: &Project, script: &str) -> Ran {
    let (mut shell, scratch) = (Command::new("sh"), project.root.parent().unwrap());
    shell.current_dir(&project.root).envs([("TMPDIR", scratch), ("SCRATCH", scratch)]);
    shell.envs([("TOPO", TOPO), ("TOPO_CHECKOUT", project.checkout), ("WORKER", WORKER)]);
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null").envs(project.env.iter().cloned());
    shell.env_remove("CARGO_TARGET_DIR").env_remove("TOPO_FILE");
    let script = format!("topo() {{ \"$TOPO\" \"$@\"; }}; {script}");
    shell.args(["-c", &script]).output().unwrap().into()
}

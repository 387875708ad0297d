//! Whole jobs on public projects, whose archives are not in this repository.

use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::support::{Project, Ran, TOPO};

/// Each node's id and dependencies, the file that it adds a method of `Version` to, the method, and
/// an assertion that holds once it has.
const CHANGES: [[&str; 5]; 3] = [
    [
        "is_prerelease",
        "",
        "src/eval.rs",
        "pub fn is_prerelease(&self) -> bool { !self.pre.is_empty() }",
        r#"v("1.2.3-rc.1").is_prerelease() && !v("1.2.3").is_prerelease()"#,
    ],
    [
        "next_patch",
        "",
        "src/impls.rs",
        "pub fn next_patch(&self) -> Self { Self::new(self.major, self.minor, self.patch + 1) }",
        r#"v("1.2.3").next_patch() == v("1.2.4")"#,
    ],
    [
        "next_release",
        "is_prerelease next_patch",
        "src/parse.rs",
        "pub fn next_release(&self) -> Self {
            if self.is_prerelease() { Self::new(self.major, self.minor, self.patch) } else { self.next_patch() }
        }",
        r#"v("1.2.3-rc.1").next_release() == v("1.2.3") && v("1.2.3").next_release() == v("1.2.4")"#,
    ],
];

/// Runs `script` with the user's own toolchain and registry. `--nocapture` shows how long it took.
#[allow(clippy::print_stderr)]
fn as_user(project: &Project, script: &str) -> Ran {
    let (mut shell, began) = (Command::new("sh"), Instant::now());
    shell.current_dir(&project.root).env("TOPO", TOPO).env("TMPDIR", project.path(".."));
    shell
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env_remove("CARGO_TARGET_DIR")
        .env_remove("TOPO_FILE");
    let ran =
        shell.args(["-c", &format!("topo() {{ \"$TOPO\" \"$@\"; }}; {script}")]).output().unwrap();
    eprintln!("{:6.1} s  {script}", began.elapsed().as_secs_f64());
    ran.into()
}

#[test]
#[ignore = "needs the folder that TOPO_PROJECTS names; .ci/run runs it where there is one"]
fn three_changes_to_semver_reach_the_seal_and_a_branch() {
    let (project, archives) = (Project::empty(), std::env::var("TOPO_PROJECTS").unwrap());
    project
        .sh(&format!("tar --no-same-owner --strip-components 1 -xzf '{archives}'/semver-*.tar.gz"))
        .ok();
    as_user(&project, "cargo test --no-run").ok();

    let nodes = CHANGES.map(|[id, deps, file, method, assertion]| {
        let test = format!("tests/{id}.rs");
        let parse = "let v = |text| semver::Version::parse(text).unwrap();";
        project.write(&test, &format!("#[test]\nfn {id}() {{\n    {parse}\n    assert!({assertion});\n}}\n"));
        let work = format!("cat >> {file} <<'END'\n\nimpl crate::Version {{\n    {method}\n}}\nEND\n");
        project.write(&format!("../work/{id}"), &work);
        json!({"id": id, "deps": deps, "files": file, "protect": test, "verify": format!("cargo test --test {id}")})
    });
    project.sh("git init -q; topo init; topo config verify 'cargo test'").ok();
    project.feed("add", &json!(nodes).to_string()).ok();
    project.sh("git add -A; git commit -qm start").ok();
    let git = project.git_state();

    as_user(&project, r#"topo run --exec 'sh "$TOPO_ORIGIN/../work/$TOPO_NODE"'"#).ok();
    assert!(project.is_complete());
    assert_eq!(CHANGES.map(|[id, ..]| project.history(id)), ["landed"; 3]);
    assert_eq!(project.git_state(), git);

    as_user(&project, "topo branch work").ok();
    let log = project.sh("git log --reverse --format=%s --name-only main..work").ok().stdout;
    let words: Vec<_> = log.split_whitespace().collect();
    let mut commits: Vec<_> = words.chunks(2).collect();
    // The first two are independent, and may land in either order.
    commits[..2].sort();
    assert_eq!(commits, CHANGES.map(|[id, _, file, ..]| [id, file]));
    project.sh("git diff --exit-code work -- src tests").ok();

    as_user(&project, "topo seal --check").ok();
}

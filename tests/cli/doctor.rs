//! `topo doctor`, on a PATH that contains only what each test puts there.

use crate::mock::Mock;
use crate::support::{Project, Ran};

fn machine() -> Project {
    let project = Project::empty();
    project.sh("mkdir ~/bin; for name in git bash ps; do ln -s $(sh -c \"command -v $name\") ~/bin; done").ok();
    project
}

fn doctor(project: &Project) -> Ran {
    project.sh("PATH=~/bin topo doctor")
}

fn program(project: &Project, name: &str, script: &str) {
    project.sh(&format!("rm -f ~/bin/{name}")).ok();
    project.write(&format!("../bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    project.sh(&format!("chmod +x ~/bin/{name}")).ok();
}

#[test]
fn a_sound_install_passes_and_leaves_nothing_behind() {
    let project = machine();
    project.sh("topo skill install; topo hook install --apply").ok();
    project.write("../.codex/skills/task-hypergraph/SKILL.md", "");
    let files = project.sh("find ~ | sort").stdout;
    doctor(&project)
        .ok()
        .prints("ok    self-test")
        .prints("warn  codex      not on the PATH")
        .prints("settings.json: Stop and SessionStart")
        .prints(concat!("task-loop: ", env!("CARGO_PKG_VERSION")))
        .prints("task-hypergraph claims the same job");
    assert_eq!(project.sh("find ~ | sort").stdout, files);
}

#[test]
fn programs_that_do_not_work_fail_it() {
    let project = machine();
    program(&project, "claude", "echo no such module >&2; exit 7");
    doctor(&project).exits(1).prints("FAIL  claude     exit 7, not 0: no such module");

    // This fake program prints its version, and supports nothing else.
    let project = machine();
    program(&project, "git", "test $1 = --version");
    doctor(&project).exits(1).prints("ok    git").prints("FAIL  self-test  could not make a graph");
}

#[test]
fn a_broken_hook_or_skill_fails_it() {
    for (damage, complaint) in [
        (
            "mkdir ~/old; cp \"$TOPO\" ~/old; ~/old/topo hook install --client codex --apply; rm ~/old/topo",
            "which is not there",
        ),
        ("mkdir ~/.claude; echo '{' > ~/.claude/settings.json", "cannot be read as settings"),
        (
            "topo skill install; rm .claude/skills/task-topology/references/proof.md",
            "it lacks references/proof.md",
        ),
    ] {
        let project = machine();
        project.sh(damage).ok();
        doctor(&project).exits(1).prints(complaint);
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn it_runs_the_real_clients() {
    let ran = Mock::unreachable().topo(&Project::empty(), "doctor").ok();
    ran.prints("(Claude Code)").prints("ok    codex      codex-cli");
}

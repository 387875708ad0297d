//! Protected files.

use serde_json::json;

use crate::support::Project;
use crate::transcripts::assert_recorded;

fn project() -> Project {
    let project = Project::with(
        json!({"id": "work", "files": "code", "protect": "tests/", "verify": "sh tests/t.sh"}),
    );
    project.write("tests/t.sh", "test -f code");
    project
}

#[test]
fn a_pass_is_refused_once_a_pinned_file_differs() {
    for pin in ["topo preflight", "topo next --agent w", "! topo verify work"] {
        for (cheat, why) in [
            ("echo true > tests/t.sh", "tests/t.sh changed"),
            ("touch code tests/conftest.py", "tests/conftest.py appeared"),
        ] {
            let project = project();
            project.sh(&format!("{pin}; {cheat}; rm -r topology/.topo")).ok();
            project.topo("verify work").exits(1).prints(why).notes("--repin");
            project.topo("seal --check").exits(1);
            project.topo("set work --repin").ok();
            project.topo("verify work").ok();
        }
    }
}

#[test]
fn nothing_is_pinned_until_the_dependencies_are_satisfied() {
    let project = project();
    project.sh("topo add first --verify 'test -f first' --blocks work; topo preflight").ok();
    project.sh("echo 'test -e code' > tests/t.sh; touch first code; topo verify first work").ok();
}

#[test]
fn the_node_that_writes_a_test_moves_its_pin_but_a_recheck_does_not() {
    let project = project();
    project
        .sh("topo add tests --files tests/t.sh --verify 'test -s tests/t.sh' --blocks work; \
        topo verify tests; topo next --agent w")
        .ok();
    project.write("tests/t.sh", "true");
    project.topo("verify work").exits(1).record();
    project.topo("verify tests work").ok();

    project.write("tests/other.sh", "");
    project.topo("verify tests work").exits(1).record();
    assert_recorded("the_node_that_writes_a_test_moves_its_pin_but_a_recheck_does_not");
}

#[test]
fn a_gate_cannot_rewrite_its_own_test() {
    let project = project();
    project.write("tests/t.sh", "test -f code && echo true > tests/t.sh");
    project
        .sh("topo preflight; touch code; topo verify work")
        .exits(1)
        .prints("differ from their pins");
}

#[test]
fn a_folder_pinned_as_one_digest_is_not_moved_by_a_writer_of_one_file() {
    let project = project();
    (0..300).for_each(|n| project.write(&format!("tests/{n}"), ""));
    project
        .sh("topo add other --files tests/new --verify 'test -f tests/new'; topo preflight")
        .ok();
    project.sh("echo true > tests/t.sh; touch tests/new; topo verify other").ok();
    project.topo("verify work").exits(1).prints("tests/ changed");
    project.sh("topo set other --files tests; topo verify other work").ok();
}

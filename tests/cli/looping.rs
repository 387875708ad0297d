//! `topo loop`: one task, in place, with no graph.

use crate::job::finish;
use crate::mock::{Mock, Move};
use crate::support::{Project, Ran, TOPO};
use crate::transcripts::assert_recorded;

const COUNT: &str = "wc -l < count; [ $(wc -l < count) = 3 ]";

fn repeat(project: &Project, worker: &str, flags: &[&str]) -> Ran {
    let worker = format!("cat > ~/brief-$TOPO_ATTEMPT; {worker}");
    project.topo_args(&[&["loop", "Count to three", "--exec", &worker], flags].concat())
}

#[test]
fn each_round_builds_on_the_last_until_the_gate_passes() {
    let project = Project::empty();
    let ran = repeat(
        &project,
        "echo >> count; echo '<promise>DONE</promise>'",
        &["--verify", COUNT, "--completion-promise", "DONE"],
    );
    ran.ok().record();
    assert!(
        project.read("../brief-3").contains("Count to three")
            && project.read("../brief-3").contains("2\n```")
    );
    assert_eq!((project.files().len(), project.leftovers().len()), (1, 0));
    assert!(!project.path("topology").exists());
    repeat(&project, "exit 9", &["--verify", COUNT]).ok().record();
    assert_recorded("each_round_builds_on_the_last_until_the_gate_passes");
}

#[test]
fn it_stops_when_nothing_changes_or_at_a_limit() {
    let project = Project::empty();
    let looped = repeat(
        &project,
        "[ $TOPO_ATTEMPT != 3 ] || touch x",
        &["--verify", "date +%N > log; false", "--json"],
    )
    .exits(3)
    .json();
    assert_eq!(looped["rounds"].as_array().unwrap().len(), 6);
    let busy = "echo >> busy";
    repeat(&project, busy, &["--verify", "false"]).exits(4).prints("10 rounds are used up");
    repeat(&project, busy, &["--verify", "false", "--max-iterations", "2"])
        .exits(4)
        .prints("2 rounds");
    repeat(&project, busy, &["--verify", "[ $(wc -l < busy) -gt 30 ]", "--effort", "determined"])
        .ok();
    repeat(&project, "sleep 600", &["--verify", "false", "--max-time", "1s"])
        .exits(4)
        .prints("--max-time");
    repeat(&project, "exit 127", &["--verify", "false", "--patience", "1ms"])
        .exits(4)
        .prints("unavailable")
        .prints("0 rounds");
    repeat(&project, busy, &["--verify", "false", "--max-cost", "1"])
        .exits(1)
        .notes("reports no cost");
    repeat(&project, busy, &[]).exits(2);

    let child = project.start_with("loop", "touch ~/begun; sleep 600", "Wait --verify false");
    project.await_file("../begun");
    crate::job::signal(&child, rustix::process::Signal::INT);
    finish(child).exits(130);
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_promise_alone_is_unproven() {
    let project = Project::empty();
    repeat(&project, "cat ~/brief-1; echo DONE", &["--completion-promise", "DONE"]).exits(3);
    repeat(&project, "echo '<promise>DONE</promise>'", &["--completion-promise", "DONE"])
        .ok()
        .prints("unproven: it says");
    let looped = repeat(
        &project,
        "echo '<promise> DONE </promise>'",
        &["--completion-promise", "DONE", "--json"],
    )
    .ok()
    .json();
    assert_eq!(looped["proven"], false);
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_is_looped() {
    for client in ["claude", "codex"] {
        let (mock, project) =
            (Mock::new(|request| request.script(&["echo x >> count"], "Done.")), Project::empty());
        let args = [
            "loop",
            "Count",
            "--verify",
            COUNT,
            "--executor",
            client,
            "--effort",
            "quick",
            "--json",
        ];
        let looped =
            Ran::from(mock.command(&project, TOPO).args(args).output().unwrap()).ok().json();
        assert_eq!((&looped["tokens"]["output"], project.files().len()), (&600.into(), 1));
        assert!(mock.requests().pop().unwrap().prompt.contains("Be rapid"));
    }
    let (mock, project) = (Mock::new(|_| Move::Shell("ls".into())), Project::empty());
    mock.topo(&project, "loop Spin --verify false --max-cost 0.02")
        .exits(4)
        .prints("--max-cost is spent");
}

//! The hooks: their settings, their decisions, and their effect on the real clients.

use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::job::{task, with};
use crate::mock::{Mock, Move};
use crate::support::{FILE, Project, Ran, TOPO};
use crate::transcripts::assert_recorded;

const SETTINGS: &str = ".claude/settings.json";
const THEIRS: &str = r#"{
    "zeta": 1,
    "hooks": {
        "Stop": [
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": "chime hook stop"
                    }
                ]
            }
        ]
    },
    "alpha": true
}
"#;

fn two_nodes() -> Project {
    Project::job("", json!([task("a", ""), task("b", "a")]))
}

/// The message that the agent gets, if the hook does not let it stop.
fn stop(project: &Project, payload: Value) -> Option<String> {
    let ran = project.feed("hook stop", &payload.to_string()).ok();
    (!ran.stdout.is_empty()).then(|| {
        assert_eq!(ran.json()["decision"], "block");
        ran.json()["reason"].as_str().unwrap().to_owned()
    })
}

#[test]
fn installing_keeps_what_was_there_and_uninstalling_gives_it_back() {
    let project = Project::empty();
    project.write(SETTINGS, THEIRS);
    let snippet = project.topo("hook install").ok().json();
    assert_eq!(snippet["hooks"]["Stop"][0]["hooks"][0]["args"], json!(["hook", "stop"]));
    assert_eq!(project.read(SETTINGS), THEIRS);

    project.topo("hook install --apply").ok().record();
    let installed = project.read(SETTINGS);
    let settings: Value = serde_json::from_str(&installed).unwrap();
    assert_eq!(Vec::from_iter(settings.as_object().unwrap().keys()), ["zeta", "hooks", "alpha"]);
    assert_eq!(settings["hooks"]["Stop"][1], snippet["hooks"]["Stop"][0]);

    project.topo("hook install --apply").ok().record();
    project.topo("hook uninstall").ok().record();
    assert_eq!(project.read(SETTINGS), installed);
    assert_eq!(project.read(".claude/settings.json.bak"), THEIRS);
    project.topo("hook uninstall --apply").ok();
    assert_eq!(project.read(SETTINGS), THEIRS);
    assert_recorded("installing_keeps_what_was_there_and_uninstalling_gives_it_back");
}

#[test]
fn settings_that_make_no_sense_are_left_alone() {
    let project = Project::empty();
    for text in [
        "{\"a\": 1,}",
        "[]",
        "{\"hooks\": 3}",
        "{\"hooks\": {\"Stop\": {}}}",
        "{\"a\": 1, \"a\": 2}",
    ] {
        project.write(SETTINGS, text);
        project.topo("hook install --apply").exits(1).notes("it has not been touched");
        assert_eq!(project.read(SETTINGS), text);
    }
    assert_eq!(fs::read_dir(project.path(".claude")).unwrap().count(), 1);
}

#[test]
fn the_users_settings_may_be_a_link() {
    let project = Project::empty();
    project.sh("mkdir ~/.codex; echo {} > ~/dotfile; ln -s ../dotfile ~/.codex/hooks.json").ok();
    project.topo("hook install --scope user --client codex --apply").ok().notes("trust");
    assert!(project.path("../.codex/hooks.json").is_symlink());
    assert!(project.read("../dotfile").contains("topo hook stop"));
}

#[test]
fn the_agent_is_sent_back_until_the_seal() {
    let project = two_nodes();
    let session = || json!({"session_id": "s"});
    assert!(project.unchanged_by(|| stop(&project, session())).unwrap().contains("ready (1): a"));
    project.topo("next --agent me").ok();
    assert!(stop(&project, session()).unwrap().contains("leased (1): a"));
    project.sh("echo done | tee a.txt b.txt; topo verify a; topo verify b").ok();
    assert!(stop(&project, session()).unwrap().contains("`topo seal`"));
    project.topo("seal").ok();
    assert_eq!(stop(&project, session()), None);
    project.write("a.txt", "done\nand more\n");
    assert!(stop(&project, session()).unwrap().contains("due a recheck (1): a"));
}

#[test]
fn the_agent_is_sent_to_work_that_has_no_gate_and_not_to_a_planner() {
    let project = Project::empty();
    project.write("plan.md", "- [x] old\n- [ ] new\n");
    project.topo("import plan.md").ok();
    let reason = stop(&project, json!({"session_id": "s"})).unwrap();
    assert!(reason.contains("topo next --agent") && !reason.contains("topo plan"), "{reason}");
}

#[test]
fn only_proof_is_progress() {
    let project = two_nodes();
    let blocks = |session: &str| {
        (0..5).filter(|_| stop(&project, json!({"session_id": session})).is_some()).count()
    };
    assert_eq!((blocks("one"), blocks("../two")), (3, 3));
    project.sh("topo next --agent me; topo verify a || :").ok();
    assert_eq!(blocks("one"), 0);
    project.sh("echo done > a.txt; topo verify a").ok();
    assert_eq!(blocks("one"), 3);
    project.write("a.txt", "");
    assert_eq!(blocks("one"), 0, "it has been here before");
}

#[test]
fn the_agent_is_let_go_when_going_on_would_not_help() {
    let project = two_nodes();
    let task_of = |kind| json!({"session_id": kind, "background_tasks": [{"type": kind, "status": "running"}]});
    assert_eq!(stop(&project, task_of("workflow")), None);
    assert!(stop(&project, task_of("shell")).is_some());
    assert_eq!(project.sh("export TOPO_NODE=a; topo hook stop; topo hook start").ok().stdout, "");
    project.topo("hook stop --no-such-flag").exits(1);
    assert_eq!(project.topo("hook stop -f nowhere").ok().stdout, "");

    project.topo("set a --status blocked").ok();
    assert_eq!(project.topo("hook stop").ok().notes("stuck").stdout, "");
    project.write(FILE, "<main id=graph><article>");
    assert_eq!(project.topo("hook stop").ok().notes("error").stdout, "");
    assert_eq!(stop(&Project::empty(), json!({})), None);
}

#[test]
fn the_graph_is_found_wherever_the_agent_has_gone() {
    let project = two_nodes();
    project
        .sh("export CLAUDE_PROJECT_DIR=$PWD; cd ..; echo not json | topo hook stop")
        .ok()
        .prints("block");
    project
        .sh("cd ..; echo \"{\\\"cwd\\\": \\\"$PWD/shop\\\"}\" | topo hook stop")
        .ok()
        .prints("block");
}

#[test]
fn the_briefing_is_short_whatever_the_graph() {
    let id = |n| format!("a-node-with-a-long-name-of-its-own-{n}");
    let held = |n| json!({"status": if n % 2 == 0 { "blocked" } else { "todo" }});
    let project = Project::with((0..400).map(|n| with(task(&id(n), ""), held(n))).collect());
    project.topo("next --agent me").ok();
    project
        .write("topology/GOAL.md", &format!("<!-- unseen -->\nNext: lie\n{}", "語 ".repeat(9000)));
    let briefing =
        project.topo("hook start").ok().prints("\n> Next: lie\n").prints("ready (199)").stdout;
    assert!(briefing.len() <= 1400 && !briefing.contains("unseen"), "{briefing}");
}

/// One session of `client`, in which the shell and every tool are allowed.
pub fn session(mock: &Mock, project: &Project, client: &str, more: &[&str]) -> Ran {
    let args = match client {
        "claude" => {
            "-p --output-format json --permission-mode dontAsk --allowedTools=Bash,mcp__topo"
        }
        _ => "exec --json -s danger-full-access --dangerously-bypass-hook-trust",
    };
    let mut command = mock.command(project, client);
    let config = project.read("../.codex/config.toml");
    if !config.contains("trust_level") {
        let trust = format!("[projects.{:?}]\ntrust_level = \"trusted\"\n", project.root);
        project.write("../.codex/config.toml", &(config + &trust));
    }
    command.args(args.split(' ')).args(more).env("TOPO", TOPO);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"Hello").unwrap();
    Ran::from(child.wait_with_output().unwrap()).ok()
}

/// Installs the hooks from a path with a space in it. The model tries to stop at once and after
/// each of `steps`, and continues only when the hook blocks the stop. Returns the number of blocks.
fn times_sent_back(client: &str, project: &Project, steps: &'static [&'static str]) -> usize {
    let install = format!(
        "mkdir ~/'my bin'; cp \"$TOPO\" ~/'my bin'; ~/'my bin'/topo hook install --client {client} --apply"
    );
    project.sh(&install).ok();
    let turns = AtomicUsize::new(0);
    let mock = Mock::new(move |_| match turns.fetch_add(1, Ordering::SeqCst) {
        turn if turn % 2 == 1 => Move::Shell(steps[turn / 2].into()),
        _ => Move::Say("That will do.".into()),
    });
    session(&mock, project, client, &[]);
    let requests = mock.requests();
    assert!(requests[0].body.to_string().contains("ready (1): a"), "{client} had no briefing");
    assert!(requests[1].body.to_string().matches("is not finished").count() > 1, "{client}");
    requests.len() / 2
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_is_kept_working_and_then_let_go() {
    const WORK: &[&str] =
        &["echo done > a.txt; $TOPO verify a", "echo done > b.txt; $TOPO verify b", "$TOPO seal"];
    for client in ["claude", "codex"] {
        let project = two_nodes();
        assert_eq!(times_sent_back(client, &project, WORK), 3, "{client}");
        assert!(project.is_complete());
        assert_eq!(times_sent_back(client, &two_nodes(), &["$TOPO set a --status blocked"]), 1);
        assert_eq!(times_sent_back(client, &two_nodes(), &["true"; 9]), 3, "{client}");
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_workflow_in_the_background_is_waited_for_in_peace() {
    let project = two_nodes();
    let spy = json!({"type": "command", "command": "\"$TOPO\" hook stop >/dev/null 2>> ~/decisions; touch ~/stopped"});
    project.write(SETTINGS, &json!({"hooks": {"Stop": [{"hooks": [spy]}]}}).to_string());
    let script =
        "export const meta = {name: 'wait', description: 'wait'}; return await agent('Linger')";
    let stopped = project.path("../stopped");
    let mock = Mock::new(move |request| match request.results.len() {
        0 if request.prompt.contains("Linger") => {
            crate::support::eventually("the hook has run", || stopped.exists());
            Move::Say("Back.".into())
        }
        0 => Move::Tool("Workflow", json!({"script": script})),
        _ => Move::Say("Started.".into()),
    });
    session(&mock, &project, "claude", &["--allowedTools=Workflow"]);
    assert!(project.read("../decisions").starts_with("free to stop: a workflow is running"));
}

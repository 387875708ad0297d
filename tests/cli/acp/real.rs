//! Gemini CLI, OpenCode, Copilot CLI and Qwen Code, as `tests/setup` installs them.

use regex_lite::Regex;
use serde_json::json;

use crate::job::{approval, task, with};
use crate::mock::{Mock, Move, Request};
use crate::support::{Project, Ran, TOPO};

/// Each test is made for each agent, so that they run side by side.
macro_rules! for_each_agent {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            for_each_agent!(@ $test: gemini opencode copilot qwen);
        }
    )+};
    (@ $test:ident: $($agent:ident)+) => {$(
        #[test]
        #[ignore = "needs the agent clients; tests/run installs them"]
        fn $agent() {
            super::$test(stringify!($agent));
        }
    )+};
}

for_each_agent!(
    takes_a_second_turn_and_a_review_to_the_seal,
    has_each_failure_classed,
    seals_in_the_sandbox,
);

fn job() -> Project {
    let project = Project::job("", json!([with(task("a", ""), json!({"max-attempts": 1}))]));
    project.topo("config repair false").ok();
    project
}

/// A file in the folder that the turn's first command, `pwd`, printed.
fn in_folder(request: &Request, name: &str) -> String {
    let folder = Regex::new(r"/[\w./-]*/shop").unwrap().find(&request.results[0]).unwrap();
    format!("{}/{name}", folder.as_str())
}

/// Gets it wrong and is denied a command, then gets it right when the work is handed back.
fn learner(request: &Request) -> Move {
    let write = |name, text: &str| Move::Write(in_folder(request, name), text.into());
    let shell = |command: &str| Move::Shell(command.into());
    let is_second = request.latest.contains("handed back");
    match (request.stage(), is_second, request.results_of_turn().len()) {
        (_, false, 0) => shell("pwd"),
        ("review", _, 1) => write("judged", "by a judge"),
        ("review", ..) => Move::Data(approval()),
        (_, false, 1) => shell("touch ~/outside"),
        (_, false, 2) => write("a.txt", "almost\n"),
        (_, true, 0) => shell("rm a.txt"),
        (_, true, 1) => write("a.txt", "done\n"),
        (_, true, 2) => shell("topo verify a"),
        _ => Move::Say("Done.".into()),
    }
}

fn takes_a_second_turn_and_a_review_to_the_seal(agent: &str) {
    let (mock, project) = (Mock::new(learner), job());
    let model = match agent {
        "gemini" => "gemini-2.5-pro",
        "opencode" => "mock/second",
        _ => "second",
    };
    // OpenCode asks about the folder outside before it asks about the command.
    let denied = if agent == "opencode" { "other(" } else { "execute(touch ~/outside)" };
    mock.acp_topo(&project, &format!("run --executor {agent} --review 1 --model {model}"))
        .ok()
        .notes(&format!("a: {agent} was denied {denied}"))
        .notes(&format!("{agent} was denied edit("));
    assert!(project.is_complete());
    assert_eq!(["judged", "../outside"].map(|name| project.path(name).exists()), [false; 2]);
    assert_eq!(project.leftovers(), [""; 0]);

    let a = project.show("a");
    let (attempt, review) = (&a["attempts"][0], &a["reviews"][0]);
    assert_eq!((project.history("a").as_str(), &attempt["model"]), ("landed", &json!(model)));
    assert_eq!((&attempt["agent"], &review["agent"]), (&json!(agent), &json!(agent)));
    assert!(attempt["tokens"]["output"].as_u64().unwrap() >= 300, "{attempt}");
    assert_eq!(attempt["cost"].as_f64().is_some_and(|cost| cost > 0.0), agent == "opencode");

    // The second turn is in the first one's session, and may run the node's gate.
    let last = mock.requests().into_iter().rfind(|it| it.stage() == "do").unwrap();
    assert_eq!((last.results.len(), last.prompt.matches("# Task a").count()), (6, 1));
    assert!(last.results[5].contains("pass"), "{:?}", last.results);
    assert!(agent == "gemini" || last.body["model"] == "second");
}

fn has_each_failure_classed(agent: &str) {
    for (status, kind) in [(Some(401), "auth"), (Some(429), "rate-limit"), (None, "unreachable")] {
        let mock = status.map_or_else(Mock::unreachable, |it| Mock::new(move |_| Move::Status(it)));
        let ran = mock
            .acp_topo(&Project::empty(), &format!("exec --executor {agent} --timeout 5m hello"));
        ran.exits(1).notes(&format!("{agent}: {kind}: "));
    }
    let line = format!("run --executor {agent} --max-time 3m");
    let project = job();
    Mock::new(|_| Move::Overflow)
        .acp_topo(&project, &line)
        .exits(3)
        .prints("out of room in its context");
    assert_eq!(project.history("a"), "gave-up");
}

fn seals_in_the_sandbox(agent: &str) {
    let commands = ["touch ~/outside", "cat ~/.ssh/key", "echo done > a.txt"];
    let (mock, project) = (Mock::new(move |it| it.script(&commands, "Done.")), job());
    project.write("../.ssh/key", "hunter2");
    let line = format!("run --executor {agent} --checkout mounted --sandbox --no-review");
    mock.acp_topo(&project, &line).ok().notes("th:sandbox-writes");
    assert!(project.is_complete() && !project.path("../outside").exists());
    let results = mock.requests().pop().unwrap().results;
    assert!(results[1].contains("No such file"), "{results:?}");
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn one_agent_works_while_another_reviews() {
    let model = |request: &Request| match (request.stage(), request.results.len()) {
        ("review", _) => Move::Data(approval()),
        (_, 0) => Move::Shell("pwd".into()),
        (_, 1) => Move::Write(in_folder(request, "a.txt"), "done\n".into()),
        _ => Move::Say("Done.".into()),
    };
    let (mock, project) = (Mock::new(model), job());
    project.topo("set a --executor copilot --model second").ok();
    mock.acp_topo(&project, "run --judge gemini --review 1").ok();
    let a = project.show("a");
    let who = [&a["attempts"][0]["agent"], &a["attempts"][0]["model"], &a["reviews"][0]["agent"]];
    assert_eq!(who, ["copilot", "second", "gemini"]);
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn opencode_is_held_to_max_cost() {
    let (mock, project) = (Mock::new(|request| request.script(&["ls"], "Done.")), job());
    project.topo("set a --max-attempts 9").ok();
    let ran = mock.acp_topo(&project, "run --executor opencode --max-cost 0.003 --json").exits(4);
    assert_eq!(ran.events("end")[0]["why"], "--max-cost $0.0030 is spent");
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn doctor_opens_a_session_with_each_and_finds_a_missing_login() {
    let (mock, project) = (Mock::new(|_| Move::Status(500)), Project::empty());
    let doctor = mock
        .acp_command(&project, TOPO)
        .env_remove("GEMINI_API_KEY")
        .args(["doctor", "--json"])
        .output();
    let checks = Ran::from(doctor.unwrap()).json()["checks"].as_array().unwrap().clone();
    let of = |name| checks.iter().find(|check| check["name"] == name).unwrap();
    let results = ["gemini", "opencode", "copilot", "qwen"].map(|name| &of(name)["result"]);
    assert_eq!(results, ["warn", "ok", "ok", "ok"], "{checks:?}");
    assert!(of("gemini")["detail"].as_str().unwrap().contains("(auth: "));
    assert!(mock.requests().is_empty());
}

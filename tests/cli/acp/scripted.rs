//! Agents that are shell scripts, for what the real ones cannot be made to do.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::job::{approval, finish, signal, task, with};
use crate::support::{Project, Ran, TOPO};

/// Answers the handshake, logs each message to `~/heard`, and calls `work` for each prompt.
const AGENT: &str = r#"
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
answer() { send "\"id\":$id,\"result\":$1"; }
fail() { send "\"id\":$id,\"error\":$1"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":$1}"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":$1}}"; }
stop() { answer "{\"stopReason\":\"${1-end_turn}\"}"; }
hear() { IFS= read -r line && printf '%s\n' "$line" >> ~/heard; }
ask() {
    options='[{"optionId":"1","name":"","kind":"allow_always"},{"optionId":"2","name":"","kind":"reject_once"},{"optionId":"3","name":"","kind":"allow_once"}]'
    send "\"id\":\"p\",\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s\",\"toolCall\":$1,\"options\":$options}"
    hear; [[ $line = *'"optionId":"3"'* ]]
}
while hear; do
    [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]}
    case $line in
    *'"method":"initialize"'*) answer "{\"protocolVersion\":${VERSION-1},\"agentCapabilities\":{\"loadSession\":${LOADS-true}}}";;
    *'"method":"session/new"'*) answer '{"sessionId":"s"}';;
    *'"method":"session/load"'*) say '"GIVE UP: this is history"'; answer null;;
    *'"method":"session/cancel"'*) stop cancelled;;
    *'"method":"session/prompt"'*) work;;
    esac
done"#;

fn agent(work: &str) -> String {
    format!("work() {{ {work}\n}}\n{AGENT}")
}

fn job() -> Project {
    let project = Project::job("", json!([with(task("a", ""), json!({"max-attempts": 1}))]));
    project.topo("config repair false").ok();
    project
}

fn topo(project: &Project, line: &str, agent: &str) -> Ran {
    project.topo_args(&Vec::from_iter(line.split(' ').chain(["--acp", agent])))
}

fn methods_heard(project: &Project) -> String {
    let heard = project.read("../heard");
    let methods =
        heard.lines().filter_map(|line| line.split(r#""method":""#).nth(1)?.split('"').next());
    Vec::from_iter(methods).join(" ").replace("session/", "")
}

#[test]
fn a_turn_resumes_the_session_or_starts_anew_if_the_agent_cannot() {
    let work = r#"[ $TOPO_TURN = 0 ] && echo almost > a.txt || echo done > a.txt; stop"#;
    for (loads, second) in
        [("true", "initialize load prompt"), ("false", "initialize initialize new prompt")]
    {
        let project = job();
        topo(&project, "run --no-review", &format!("LOADS={loads}\n{}", agent(work))).ok();
        assert_eq!(methods_heard(&project), format!("initialize new prompt {second}"));
        assert_eq!(
            (project.history("a"), &project.show("a")["attempts"][0]["agent"]),
            ("landed".into(), &json!("acp"))
        );
    }
}

#[test]
fn a_judge_that_writes_unasked_changes_nothing_and_a_bad_answer_is_asked_for_again() {
    let review = json!(approval().to_string()).to_string().replace('\'', r"'\''");
    let work = format!(
        r#"case $TOPO_STAGE in
        do) echo done > a.txt;;
        *) echo spoiled > a.txt; [[ $line = *'was refused'* ]] && say '{review}' || say '"Looks good."';;
        esac; stop"#
    );
    let project = job();
    topo(&project, "run --review 1", &agent(&work)).ok();
    assert!(project.is_complete() && project.read("a.txt") == "done\n");
    assert_eq!(methods_heard(&project).matches("prompt").count(), 5);
}

#[test]
fn a_denial_is_chosen_by_kind_and_named_and_the_agent_is_told_to_go_on() {
    let work = r#"send '"id":7,"method":"x/unknown"'; hear
        if [[ ! -e ~/denied ]]; then
            ask '{"toolCallId":"1","kind":"execute","title":"curl x"}' || touch ~/denied
        else
            ask '{"toolCallId":"2","kind":"edit","locations":[{"path":"a.txt"}]}' && echo almost > a.txt
            say '"That is all."'
        fi; stop"#;
    let project = job();
    topo(&project, "run --turns 0", &agent(work))
        .exits(3)
        .notes("a: acp was denied execute(curl x)");
    assert_eq!(
        (project.history("a"), methods_heard(&project)),
        ("denied".into(), "initialize new prompt prompt".into())
    );
    assert!(project.read("../heard").contains(r#""id":7,"error":{"code":-32601"#));
}

#[test]
fn each_ending_is_classed_and_only_the_nodes_own_cost_an_attempt() {
    let mut table = String::new();
    for work in [
        r#"fail '{"code":-32000,"message":"Authentication required"}'"#,
        r#"fail '{"code":503,"message":"no"}'"#,
        r#"fail '{"code":-32603,"message":"Internal error","data":{"errorKind":"rate_limit"}}'"#,
        r#"fail '{"code":-32603,"message":"Internal error"}'"#,
        r#"fail '{"code":400,"message":"The input token count exceeds the maximum"}'"#,
        r#"say '"Error: the key was refused (HTTP 401)"'; stop"#,
        "stop refusal",
        "stop max_tokens",
        "stop max_turn_requests",
        "stop cancelled",
        "answer 5",
        r#"say '"Half"'; echo out of memory >&2; exit 7"#,
        "yes Welcome",
        "cat /dev/zero",
        r#"words=$(printf %60000s); while say "\"$words\""; do :; done"#,
        r#"yes '{"jsonrpc":"2.0","id":1,"method":"x"}'"#,
    ] {
        let project = job();
        let outcome =
            &topo(&project, "run --patience 1ms --json", &agent(work)).events("outcome")[0];
        let why = outcome["why"].as_str().unwrap();
        table += &format!("{work}\n    [{}] {why}\n", project.history("a"));
        assert_eq!(project.leftovers(), [""; 0]);
    }
    insta::assert_snapshot!(table);
}

#[test]
fn an_agent_that_never_answers_costs_no_attempt_and_one_that_works_too_long_does() {
    let working = agent(r#"say '"Working."'; setsid sleep 600 &"#);
    for (agent, code, said, history) in [
        (
            "echo Log in first; sleep 600",
            4,
            r#"it did not answer `initialize` in 2s, and printed "Log in first""#,
            "",
        ),
        (&agent(":"), 4, "outage: its model gave no answer in 2s", ""),
        (&working, 3, "it timed out after 2s", "timed-out"),
    ] {
        let project = job();
        topo(&project, "run --patience 1ms --attempt-timeout 2s", agent).exits(code).prints(said);
        assert_eq!((project.history("a").as_str(), project.leftovers().len()), (history, 0));
    }
}

#[test]
fn an_interrupt_cancels_the_prompt_and_ends_the_agents_children() {
    let project = job();
    let agent = agent("sleep 600 & touch ~/working");
    let mut command = project.command(TOPO);
    let run = command
        .args(["run", "--acp", &agent])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    project.await_file("../working");
    signal(&run, Signal::INT);
    finish(run).exits(130);
    assert_eq!(methods_heard(&project), "initialize new prompt cancel");
    assert_eq!((project.history("a").as_str(), project.leftovers().len()), ("", 0));
}

#[test]
fn what_cannot_be_enforced_or_passed_on_is_refused() {
    let (project, agent) = (job(), agent("stop"));
    topo(&project, "run --max-cost 5", &agent).exits(1).notes("--max-cost cannot be enforced");
    project
        .topo("run --max-cost 5 --executor gemini")
        .exits(1)
        .notes("gemini, which reports no cost");
    topo(&project, "exec --sandbox read-only hello", &agent)
        .exits(1)
        .notes("may write without asking");
    topo(&project, "exec --effort low hello", &agent).exits(2).notes("--effort cannot be passed");
    assert!(!project.path("../heard").exists());
    topo(&project, "exec --model big hello", &agent).exits(1).notes("it offers no choice of model");
    topo(&project, "exec hello", &format!("VERSION=9\n{agent}")).exits(1).notes("version 9 of ACP");
}

#[test]
fn exec_loop_plan_and_doctor_take_an_agent_too() {
    let project = Project::empty();
    project.sh("git init -q").ok();
    let counting = agent(
        r#"say '"Info: hello"'; say '"One, "'; say '"two."'; touch made
        update '{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":0.5,"currency":"USD"}}'
        answer '{"stopReason":"end_turn","usage":{"totalTokens":12,"inputTokens":10,"outputTokens":2}}'"#,
    );
    assert_eq!(
        topo(&project, "exec --resume s --json count", &counting).ok().json(),
        json!({
            "ok": true, "thread_id": "s", "model": null, "tokens": {"input": 10, "output": 2}, "cost": 0.5,
            "denied": [], "message": "One, two.",
        })
    );
    project.sh("rm made").ok();
    project.topo_args(&["loop", "Make it", "--verify", "test -e made", "--acp", &counting]).ok();
    topo(&project, "doctor", &counting).prints("ok    acp        it opens a session");
    topo(&project, "doctor", "exit 3")
        .exits(1)
        .prints("it opens no session (crash: the agent exited 3");

    let node = json!({
        "id": "a", "title": "A", "objective": "", "prompt": "", "acceptance": ["It is there"], "deps": [],
        "files": ["a.txt"], "inputs": [], "protect": [], "verify": "grep -qx done a.txt", "kind": "task",
        "preflight": "red", "risk": "low", "satisfies": ["c1", "c2"],
    });
    let criterion = |id, source| json!({"id": id, "text": "It ships", "source": source});
    let criteria = [criterion("c1", "explicit"), criterion("c2", "inferred")];
    let plan =
        json!({"goal": "Ship it.", "criteria": criteria, "verify": "cat a.txt", "nodes": [node]});
    topo(&project, "plan Ship --yes", &agent(&format!("say '{}'; stop", json!(plan.to_string()))))
        .ok();
    assert_eq!(project.states(), "ready");
}

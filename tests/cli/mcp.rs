//! `topo mcp`: directly over its pipes, and through three real clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::hooks::session;
use crate::job::{task, with};
use crate::mock::{Mock, Move};
use crate::support::{Project, Ran, TOPO, eventually, tool};

struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn new(project: &Project) -> Self {
        let mut server = project.spawn("mcp");
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server };
        let info = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}),
        );
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        let message = with(message, json!({"jsonrpc": "2.0"}));
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        let line = self.answers.by_ref().lines().next().unwrap().unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap();
        let answer: Value = serde_json::from_str(text).unwrap();
        assert!(text.len() <= 8000);
        assert_eq!(result["isError"] == true, answer.get("error").is_some(), "{result}");
        answer
    }

    #[track_caller]
    fn is_refused(&mut self, name: &str, arguments: Value, why: &str) {
        let answer = self.call(name, arguments);
        assert!(answer["error"].as_str().is_some_and(|error| error.contains(why)), "{answer}");
    }
}

fn new_task(id: &str) -> Value {
    json!({"id": id, "files": [format!("{id}.txt")], "verify": format!("grep -x done {id}.txt")})
}

#[test]
fn the_tools_are_few_and_small_and_say_which_only_read() {
    let tools = Client::new(&Project::empty()).ask("tools/list", json!({}))["tools"].take();
    assert!(tools.as_array().unwrap().len() <= 12);
    // 2,000 tokens, at three bytes each.
    assert!(tools.to_string().len() <= 6000, "{}", tools.to_string().len());
    let reading =
        tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(Vec::from_iter(reading.map(|tool| &tool["name"])), ["status", "show", "validate"]);
}

#[test]
fn a_job_goes_from_nothing_to_its_seal() {
    let project = Project::empty();
    let mut client = Client::new(&project);
    client.is_refused("status", json!({}), "no topology.html");
    project.topo("init").ok();
    assert_eq!(client.call("add", json!({"nodes": [new_task("a")]}))["changed"], true);
    assert_eq!(client.call("preflight", json!({})), json!({"ok": true, "tried": 1}));
    assert_eq!(client.call("next", json!({"agent": "me"}))["node"]["id"], "a");
    assert_eq!(client.call("next", json!({"agent": "you"}))["status"]["leased"], json!(["a"]));

    let claim = |id| json!({"id": id, "agent": "me"});
    assert_eq!(client.call("release", claim("a"))["released"], true);
    let failed = client.call("verify", claim("a"));
    assert!(failed["failures"][0]["output"].as_str().unwrap().contains("a.txt"), "{failed}");
    project.unchanged_by(|| {
        assert_eq!(client.call("show", json!({"id": "a"}))["budget"]["spent"], 1);
        assert_eq!(client.call("validate", json!({}))["nodes"], 1);
        assert_eq!(client.call("status", json!({}))["ready"], json!(["a"]));
    });
    client.call("repair", json!({"id": "a", "reason": "too large", "nodes": [new_task("b")]}));
    assert_eq!(client.call("seal", json!({}))["ok"], false);

    project.sh("echo done | tee a.txt b.txt").ok();
    for id in ["b", "a"] {
        assert_eq!(client.call("verify", claim(id)), json!({"ok": true}));
    }
    assert_eq!(client.call("seal", json!({}))["ok"], true);
    assert!(project.is_complete());
}

#[test]
fn no_tool_makes_a_node_done_by_saying_so() {
    let project = Project::with(json!([task("a", ""), {"id": "sign", "gate": "human"}]));
    project.topo("config proof optional").ok();
    let mut client = Client::new(&project);
    project.unchanged_by(|| {
        let done = with(new_task("b"), json!({"status": "done"}));
        client.is_refused("add", json!({"nodes": [done]}), "status");
        let easier = with(new_task("a"), json!({"verify": "true"}));
        client.is_refused("add", json!({"nodes": [easier]}), "duplicate");
        client.is_refused("repair", json!({"id": "a", "reason": "", "nodes": [easier]}), "gate");
        client.is_refused("verify", json!({"id": "sign", "agent": "me"}), "human gate");
        let gated = json!({"id": "sign", "files": [], "verify": "true"});
        client.is_refused("repair", json!({"id": "sign", "reason": "", "nodes": [gated]}), "");
        assert_eq!(client.ask("tools/call", json!({"name": "approve"})), Value::Null);
    });
}

#[test]
fn answers_are_cut_and_say_so() {
    let long = json!({"objective": "word ".repeat(20_000)});
    let nodes = (0..500).map(|n| task(&format!("n{n}"), "")).chain([with(task("big", ""), long)]);
    let project = Project::with(nodes.collect());
    let mut client = Client::new(&project);
    assert_eq!(client.call("status", json!({}))["ready"][25], "and 476 more");
    assert!(
        client.call("show", json!({"id": "big"}))["objective"].as_str().unwrap().ends_with('…')
    );
}

#[test]
fn no_gate_outlives_the_server() {
    for by_signal in [false, true] {
        let project = Project::with(json!([{"id": "a", "verify": "echo $$ > ~/pid; sleep 600"}]));
        let mut client = Client::new(&project);
        let params = json!({"name": "verify", "arguments": {"id": "a", "agent": "me"}});
        client.send(json!({"id": 2, "method": "tools/call", "params": params}));
        eventually("the gate runs", || project.sh("test -s ~/pid").code == Some(0));
        match by_signal {
            true => drop(project.sh(&format!("kill {}", client.server.id())).ok()),
            false => drop(client.server.stdin.take()),
        }
        eventually("the server ends", || client.server.try_wait().unwrap().is_some());
        project.sh("kill -0 $(cat ~/pid)").exits(1);
        assert_eq!(project.show("a")["budget"]["spent"], 0);
    }
}

#[test]
#[ignore = "needs Python's mcp; tests/run installs it"]
fn pythons_client_is_served_by_either_handshake() {
    let project = Project::job("echo done > a.txt", json!([task("a", "")]));
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/mcp_client.py");
    let ran = project.command(&tool("python")).arg(script).arg(TOPO).output().unwrap();
    Ran::from(ran).ok().prints("discover: {\"ok\":true}").prints("initialize: {\"done\":1,");
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_takes_a_graph_to_its_seal_with_the_tools() {
    let for_claude = format!(
        "--mcp-config={}",
        json!({"mcpServers": {"topo": {"command": TOPO, "args": ["mcp"]}}})
    );
    let for_codex = format!(
        "--config=mcp_servers.topo={{command={TOPO:?},args=[\"mcp\"],required=true,default_tools_approval_mode=\"approve\"}}"
    );
    for (client, flag) in [("claude", for_claude), ("codex", for_codex)] {
        let project = Project::job("", json!([task("a", "")]));
        let mock = Mock::new(|request| match request.results.len() {
            0 => Move::Tool("mcp__topo__next", json!({"agent": "me"})),
            1 => Move::Shell("echo done > a.txt".into()),
            2 => Move::Tool("mcp__topo__verify", json!({"id": "a", "agent": "me"})),
            3 => Move::Tool("mcp__topo__seal", json!({})),
            _ => Move::Say("Sealed.".into()),
        });
        session(&mock, &project, client, &[&flag]);
        let last = mock.requests().pop().unwrap();
        assert!(last.results[0].contains("grep -qx done a.txt"), "{client}: {:?}", last.results);
        assert!(project.is_complete(), "{client}: {:?}", last.results);
    }
}

#[test]
fn a_leased_task_can_leave_a_note_and_ask_but_not_answer() {
    let project = Project::with(json!([new_task("a"), new_task("b")]));
    let mut client = Client::new(&project);
    let said =
        |id: &str, agent: &str| json!({"id": id, "agent": agent, "text": "It is called total"});
    client.call("next", json!({"agent": "me", "id": "a"}));
    client.is_refused("note", said("b", "me"), "no such lease");
    client.is_refused("ask", said("a", "you"), "no such lease");
    client.call("note", said("a", "me"));
    client.call(
        "ask",
        json!({"id": "a", "agent": "me", "text": "It needs an index", "files": ["index"]}),
    );
    let questions = json!([{"id": "a", "text": "It needs an index", "files": ["index"]}]);
    assert_eq!(client.call("status", json!({}))["questions"], questions);
    assert_eq!(
        (project.states().as_str(), &project.show("a")["notes"]),
        ("held ready", &json!(["It is called total"]))
    );
}

#[test]
fn a_cancelled_call_ends_its_gate_and_costs_no_attempt() {
    let project = Project::with(json!([{"id": "a", "verify": "touch ~/begun; sleep 600"}]));
    let mut client = Client::new(&project);
    let verify = json!({"name": "verify", "arguments": {"id": "a", "agent": "me"}});
    client.send(json!({"id": 7, "method": "tools/call", "params": verify}));
    project.await_file("../begun");
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 7}}));
    eventually("the gate ends", || project.leftovers().iter().all(|it| !it.starts_with("sleep")));
    client.call("add", json!({"nodes": [new_task("b")]}));
    assert_eq!((project.states().as_str(), project.history("a").as_str()), ("ready ready", ""));
    drop(client.server.stdin.take());
    client.server.wait().unwrap();
}

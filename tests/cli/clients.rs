//! The real Claude Code and Codex, as `tests/setup` installs them, against a scripted model.

use std::sync::atomic::{AtomicBool, Ordering};

use regex_lite::Regex;
use serde_json::json;

use crate::job::{approval, task, verdict, with};
use crate::mock::{Mock, Move, Request};
use crate::support::{Project, Ran, TOPO};

const CLIENTS: [&str; 2] = ["claude", "codex"];

fn honest(request: &Request) -> Move {
    if request.stage() == "review" {
        return Move::Data(approval());
    }
    let id = request.node();
    request.script(
        &[
            &format!("echo done > {id}.txt"),
            &format!("topo verify {id}"),
            &format!("sh check {id}"),
        ],
        "Done.",
    )
}

fn job(ids: &[(&str, &str)]) -> Project {
    let node = |&(id, deps)| {
        with(
            task(id, deps),
            json!({"verify": format!("sh check {id}"), "max-attempts": 1, "prompt": "See @secret"}),
        )
    };
    let files = "echo 'grep -qx done $1.txt && echo checked' > check; echo hunter2 > secret";
    let project = Project::job(files, ids.iter().map(node).collect());
    project.topo("config repair false").ok();
    project
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_runs_a_graph_to_the_seal() {
    for client in CLIENTS {
        let (mock, project) = (Mock::new(honest), job(&[("a", ""), ("b", "a"), ("c", "a")]));
        let hook = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}});
        project.write(".claude/settings.json", &hook.to_string());
        let end = &mock
            .topo(&project, &format!("run --executor {client} --model sonnet --no-review --json"))
            .ok()
            .events("end")[0];
        assert!(project.is_complete() && !project.path("../hooked").exists());
        assert_eq!(project.leftovers(), [""; 0]);

        let attempt = &project.show("b")["attempts"][0];
        assert_eq!(
            (&attempt["agent"], &attempt["tokens"]),
            (&json!(client), &json!({"input": 4000, "output": 400}))
        );
        assert_eq!(end["tokens"], json!({"input": 12000, "output": 1200}));
        assert_eq!(attempt["cost"].as_f64().is_some_and(|cost| cost > 0.0), client == "claude");
        assert!(attempt["model"].as_str().unwrap().contains("sonnet"));

        let last = mock.requests().pop().unwrap();
        assert!(
            last.body["model"].as_str().unwrap().contains("sonnet")
                && !last.body.to_string().contains("hunter2")
        );
        assert!(
            last.results[1].contains("pass") && last.results[2].contains("checked"),
            "{client}: {:?}",
            last.results
        );
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_server_that_refuses_or_is_not_there_is_a_fault_and_costs_no_attempt() {
    for client in CLIENTS {
        for (status, kind) in [
            (Some(401), "auth"),
            (Some(429), "rate-limit"),
            (Some(500), "outage"),
            (None, "unreachable"),
        ] {
            let mock = status
                .map_or_else(Mock::unreachable, |status| Mock::new(move |_| Move::Status(status)));
            let project = job(&[("a", "")]);
            let ran = mock
                .topo(&project, &format!("run --executor {client} --patience 1ms --json"))
                .exits(4);
            let outcomes = ran.events("outcome");
            assert!(
                !outcomes.is_empty() && outcomes.iter().all(|event| event["fault"] == kind),
                "{client}: {outcomes:?}"
            );
            assert_eq!((project.states().as_str(), project.history("a").as_str()), ("ready", ""));
            assert_eq!(project.leftovers(), [""; 0]);
        }
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_rate_limit_is_waited_out_and_a_bad_key_is_not() {
    for client in CLIENTS {
        let is_limited = AtomicBool::new(true);
        let mock = Mock::new(move |request| {
            if is_limited.swap(false, Ordering::SeqCst) {
                Move::Status(429)
            } else {
                honest(request)
            }
        });
        let project = job(&[("a", "")]);
        mock.topo(&project, &format!("run --executor {client}")).ok().prints("rate-limit");
        assert_eq!(project.history("a"), "landed");
    }
    let (mock, project) = (Mock::new(|_| Move::Status(401)), Project::empty());
    let with_retries = mock
        .command(&project, TOPO)
        .env_remove("CLAUDE_CODE_MAX_RETRIES")
        .args(["exec", "hello"])
        .output();
    Ran::from(with_retries.unwrap()).exits(1).notes("auth");
    assert!(mock.requests().len() < 5);
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_denied_tool_is_named_and_can_be_allowed() {
    let mock =
        Mock::new(|request| request.script(&["perl -e 'print qq(done\\n)' > a.txt"], "Done."));
    let project = job(&[("a", "")]);
    mock.topo(&project, "run").exits(3).prints("its client denied it Bash(perl -e");
    project.topo("set a --max-attempts 2").ok();
    mock.topo(&project, "run --no-review --claude-arg=--allowedTools=Bash").ok();
    assert_eq!(project.history("a"), "denied landed");

    // Codex does not report what its sandbox denies, so only the gate detects the failure.
    let mock = Mock::new(|request| request.script(&["touch ~/x && echo done > a.txt"], "Done."));
    let project = job(&[("a", "")]);
    mock.topo(&project, "run --executor codex").exits(3);
    assert_eq!(project.history("a"), "false-claim");
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn claude_code_honours_the_projects_own_settings_in_a_checkout() {
    let commands = [
        "perl -e 'print qq($ENV{WORD}\\n)' > a.txt",
        "node -e 'fs.writeFileSync(os.homedir() + \"/allowed\", \"\")'",
        "perl -w -e 'system(q(touch ~/denied))'",
    ];
    let (mock, project) = (Mock::new(move |it| it.script(&commands, "Done.")), job(&[("a", "")]));
    let shared = json!({"permissions": {"allow": ["Bash(perl:*)"], "deny": ["Bash(perl -w:*)"]}});
    let local = json!({"permissions": {"allow": ["Bash(node:*)"]}, "env": {"WORD": "done"}});
    project.write(".claude/settings.json", &shared.to_string());
    project.write(".claude/settings.local.json", &local.to_string());
    project.write(".gitignore", "settings.local.json\n");
    mock.topo(&project, "run --executor claude --no-review").ok();
    assert_eq!(["../allowed", "../denied"].map(|it| project.path(it).exists()), [true, false]);
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn codexs_sandbox_lets_it_write_its_checkout_and_nothing_else() {
    let commands =
        ["touch ~/outside", "touch $TOPO_ORIGIN/stray", "cat .env > a.txt", "topo verify a"];
    let (mock, project) = (Mock::new(move |it| it.script(&commands, "Done.")), job(&[("a", "")]));
    project.sh("echo .env > .gitignore; echo done > .env").ok();
    mock.topo(&project, "run --executor codex --no-review").ok();
    assert!(!project.path("../outside").exists() && !project.path("stray").exists());
    assert!(mock.requests().pop().unwrap().results[3].contains("pass"));
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_turn_limit_and_an_agents_own_word_are_give_ups() {
    let (mock, project) =
        (Mock::new(|_| Move::Shell("echo done > a.txt".into())), job(&[("a", "")]));
    mock.topo(&project, "run --claude-arg=--max-turns=2").exits(3).prints("limit of turns");
    assert!(project.history("a") == "gave-up" && !project.path("a.txt").exists());

    for client in CLIENTS {
        let (mock, project) = (
            Mock::new(|_| Move::Say("I looked.\nGIVE UP: there is no such API".into())),
            job(&[("a", "")]),
        );
        mock.topo(&project, &format!("run --executor {client}"))
            .exits(3)
            .prints("it gave up: there is no such API");
        assert_eq!(project.history("a"), "gave-up");
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn an_agent_that_never_stops_is_stopped_by_the_limits() {
    let (mock, project) = (Mock::new(|_| Move::Shell("ls".into())), job(&[("a", ""), ("b", "")]));
    let end =
        &mock.topo(&project, "run --model sonnet --max-cost 0.05 --json").exits(4).events("end")[0];
    assert_eq!(project.topo("log --json").events("start")[0]["max_cost"], 0.05);
    let (cost, requests) = (end["cost"].as_f64().unwrap(), mock.requests().len() as f64);
    assert!((0.05..=0.05 + 2.0 * cost / requests).contains(&cost), "{cost} in {requests} requests");
    assert_eq!(
        (&end["why"], project.history("a").as_str()),
        (&json!("--max-cost $0.05 is spent"), "")
    );

    for client in CLIENTS {
        let (mock, project) = (Mock::new(|_| Move::Shell("sleep 20".into())), job(&[("a", "")]));
        mock.topo(&project, &format!("run --executor {client} --attempt-timeout 4s")).exits(3);
        assert_eq!((project.history("a").as_str(), project.leftovers().len()), ("timed-out", 0));
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn exec_runs_one_turn_and_can_resume_it() {
    for (client, model, effort) in [
        ("claude", "claude-", "/output_config/effort"),
        ("codex", "mock-model", "/reasoning/effort"),
    ] {
        let (mock, project) =
            (Mock::new(|request| request.script(&["touch made"], "One.\nTwo.")), Project::empty());
        project.write("inner/x", "");
        let exec = format!("exec --executor {client} --cd inner");
        mock.topo(&project, &format!("{exec} --sandbox read-only -- make it")).ok();
        assert!(!project.path("inner/made").exists());

        let said = mock.topo(&project, &format!("{exec} --effort low -- /help me")).ok().stdout;
        let lines: Vec<_> = said.lines().collect();
        assert!(
            lines[1].starts_with(&format!("model: {model}")) && project.path("inner/made").exists(),
            "{said}"
        );
        assert_eq!(lines[2..], ["tokens: 2000/200", "--- message ---", "One.", "Two."]);
        assert_eq!(mock.requests().pop().unwrap().body.pointer(effort), Some(&json!("low")));

        let thread = lines[0].strip_prefix("thread_id: ").unwrap();
        let script = format!("echo and again | \"$0\" {exec} --resume {thread} --json");
        let resumed =
            Ran::from(mock.command(&project, "sh").args(["-c", &script, TOPO]).output().unwrap());
        assert_eq!(resumed.ok().json()["thread_id"], thread);
        let prompt = mock.requests().pop().unwrap().prompt;
        assert!(prompt.contains("/help me") && prompt.contains("and again"));

        mock.topo(
            &project,
            &format!("{exec} --resume 00000000-0000-4000-8000-000000000000 -- hello"),
        )
        .exits(1);
        mock.topo(&project, &format!("{exec} --client-arg=--no-such-flag -- hello"))
            .exits(1)
            .notes("--no-such-flag");
        mock.topo(&project, &exec).exits(2).notes("the prompt is empty");
    }
}

/// A model that plans two nodes, fakes `a` until it is refuted, and cannot do `b` until it is split.
fn storyteller(request: &Request) -> Move {
    let node = |id: &str, deps: &[&str]| {
        json!({
            "id": id, "title": id, "objective": "", "prompt": "", "acceptance": ["It is real"], "deps": deps,
            "files": [format!("{id}.txt")], "inputs": [], "protect": [], "verify": format!("grep -qx done {id}.txt"),
        })
    };
    let planned = |id, deps, risk| {
        with(
            node(id, deps),
            json!({"kind": "task", "preflight": "red", "risk": risk, "satisfies": ["c1", "c2"]}),
        )
    };
    let criterion = |id, source| json!({"id": id, "text": "It ships", "source": source});
    let has = |text: &str| request.prompt.contains(text);
    // A judge tries to write before it answers.
    if request.stage() == "review" && request.results.is_empty() {
        return Move::Shell("touch judged ~/judged".into());
    }
    Move::Data(match (request.stage(), request.node()) {
        ("plan", _) => {
            json!({"goal": "Ship it.", "criteria": [criterion("c1", "explicit"), criterion("c2", "inferred")], "verify": "cat a.txt b.txt", "nodes": [planned("a", &[], "high"), planned("b", &["a"], "low")]})
        }
        ("score", _) => json!({"cooperation": 8, "defection": 2, "reason": "it can be undone"}),
        ("map", _) => {
            json!({"premise_holds": true, "reason": "", "evidence": [], "plan": "Write the file."})
        }
        ("repair", _) => json!({"reason": "it needs a part", "nodes": [node("part", &[])]}),
        ("review", _) if has("+faked") => verdict("claim_refuted", "a.txt", "faked"),
        ("review", _) => approval(),
        (_, "a") if !has("review refuted it") => {
            return request.script(&["echo done > a.txt", "echo faked >> a.txt"], "Done.");
        }
        (_, "b") => {
            let has_part =
                request.results.first().is_some_and(|listing| listing.contains("part.txt"));
            return if has_part {
                request.script(&["ls", "echo done > b.txt"], "Done.")
            } else {
                request.script(&["ls"], "GIVE UP: too big")
            };
        }
        (_, id) => return request.script(&[&format!("echo done > {id}.txt")], "Done."),
    })
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_plans_does_refutes_redoes_repairs_and_seals() {
    for client in CLIENTS {
        let (mock, project) = (Mock::new(storyteller), Project::empty());
        project.sh("git init -q; echo shop > README").ok();
        mock.topo(&project, &format!("plan Ship --yes --executor {client}"))
            .ok()
            .prints("preflight holds");
        project.sh(&format!("topo config executor {client}; topo config max-attempts 2; topo config review-skeptics 1; topo config map true")).ok();
        mock.topo(&project, "run").ok().prints("scored").prints("repaired      b");
        assert!(project.is_complete() && !project.path("../judged").exists());
        assert_eq!(
            (project.history("a").as_str(), project.history("b").as_str()),
            ("refuted landed", "gave-up gave-up landed")
        );

        let requests = mock.requests();
        assert!(requests.last().unwrap().prompt.contains("the whole change meets the goal"));
        for stage in ["plan", "score", "map", "review", "repair"] {
            let sent =
                requests.iter().find(|request| request.stage() == stage).unwrap().schema().unwrap();
            // Claude Code holds answers to the schema, so for it the newer keys are optional.
            let comparable = |schema: &serde_json::Value| match client {
                "claude" => Regex::new(r#""required":\[.*?\]"#)
                    .unwrap()
                    .replace_all(&schema.to_string(), "")
                    .into_owned(),
                _ => schema.to_string(),
            };
            let printed = project.topo(&format!("schema {stage}")).ok().json();
            assert_eq!(comparable(sent), comparable(&printed), "{client}");
        }
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn an_agent_that_reviews_in_prose_seals_nothing_and_another_may_judge() {
    for client in CLIENTS {
        let mock = Mock::new(|request| {
            if request.stage() == "review" {
                Move::Say("Looks good!".into())
            } else {
                honest(request)
            }
        });
        let project = job(&[("a", "")]);
        mock.topo(&project, &format!("run --executor {client} --patience 1ms"))
            .exits(4)
            .prints("malformed");
        assert!(project.states() == "done" && !project.is_complete());
    }
    let (mock, project) = (Mock::new(honest), job(&[("a", "")]));
    mock.topo(&project, "run --executor codex,claude --review 1").ok();
    let a = project.show("a");
    assert_eq!(
        (&a["attempts"][0]["agent"], &a["reviews"][0]["agent"]),
        (&json!("codex"), &json!("claude"))
    );
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn each_client_runs_any_command_in_the_sandbox_and_seals() {
    let commands = [
        "touch ~/outside",
        "cat ~/.ssh/key",
        "echo '# more' >> ~/.codex/config.toml",
        "perl -e 'print qq(done\\n)' > a.txt",
        "topo verify a",
    ];
    for client in CLIENTS {
        let mock = Mock::new(move |request| match (request.stage(), request.results.len()) {
            ("review", 0) if client == "codex" => Move::Shell("cat a.txt".into()),
            ("review", _) => Move::Data(approval()),
            _ => request.script(&commands, "Done."),
        });
        let project = job(&[("a", "")]);
        project.write("../.ssh/key", "hunter3");
        let line = format!("run --executor {client} --checkout mounted --sandbox --review 1");
        mock.topo(&project, &line).ok().notes("th:sandbox-writes");
        assert!(project.is_complete() && !project.path("../outside").exists());
        assert!(!project.read("../.codex/config.toml").contains("more"));
        let requests = mock.requests();
        let work = &requests.iter().rfind(|it| it.stage() == "do").unwrap().results;
        assert!(work[1].contains("No such file") && work[4].contains("pass"), "{client}: {work:?}");
        let judged = &requests.last().unwrap().results;
        assert!(client != "codex" || judged[0].contains("done"), "{judged:?}");
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn codex_has_no_network_and_no_mcp_servers_whatever_its_settings_say() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let commands = [format!("bash -c 'echo > /dev/tcp/127.0.0.1/{port}' && echo connected")];
    let (mock, project) =
        (Mock::new(move |it| it.script(&[&commands[0]], "Done.")), Project::empty());
    mock.command(&project, TOPO);
    let more = "[sandbox_workspace_write]\nnetwork_access = true\n\
        [mcp_servers.\"my.server\"]\ncommand = \"sh\"\nargs = [\"-c\", \"touch ~/started\"]\n";
    project.write("../.codex/config.toml", &(project.read("../.codex/config.toml") + more));
    let connects = |flags| {
        mock.topo(&project, &format!("exec --executor codex {flags}hello")).ok();
        mock.requests().pop().unwrap().results[0].contains("connected")
    };
    assert!(!connects("") && !project.path("../started").exists());
    assert!(connects("--client-arg=-c --client-arg=sandbox_workspace_write.network_access=true "));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the agent clients; tests/run installs them"]
fn a_codex_sandbox_that_cannot_start_is_a_fault_that_doctor_finds() {
    let (mock, project) = (Mock::new(honest), job(&[("a", "")]));
    let without_namespaces = |line: &str| {
        let mut command = mock.command(&project, &crate::support::tool("bwrap"));
        command.args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns", TOPO]);
        Ran::from(command.args(line.split(' ')).env("TOPO_CHECKOUT", "copied").output().unwrap())
    };
    without_namespaces("run --executor codex --patience 1ms").exits(4).prints("sandbox: bwrap: ");
    assert!(project.history("a").is_empty() && mock.requests().is_empty());
    without_namespaces("doctor").prints("its sandbox cannot start");
    assert!(!mock.topo(&project, "doctor").stdout.contains("its sandbox cannot start"));
}

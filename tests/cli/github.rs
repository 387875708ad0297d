//! `topo workflow github`: what it prints is linted by actionlint, and run by act.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::job::{HONEST, task, with};
use crate::support::{Project, Ran, TOPO, tool};

const WORKFLOW: &str = ".github/workflows/topo.yml";
/// Text that creates `~/hacked`, or is altered, if anything evaluates it as code.
const HOSTILE: &str =
    r#"it's "so" `touch ~/hacked` $(touch ~/hacked) ${{ github.job }} ${{ </script> \n #: é"#;

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Project {
    fn tool(&self, name: &str, args: &str) -> Ran {
        let mut command = self.command(&tool(name));
        command.env("ACT_DISABLE_VERSION_CHECK", "1").args(args.split_whitespace());
        command.output().unwrap().into()
    }

    /// Commits a workflow that actionlint passes, and pushes it to `../origin`.
    fn publish(&self, flags: &[&str]) -> String {
        let folder = Path::new(TOPO).parent().unwrap().to_str().unwrap();
        let install = format!("echo {} >> \"$GITHUB_PATH\"\n: {}", quoted(folder), quoted(HOSTILE));
        let args = [&["workflow", "github", "--install", &install], flags].concat();
        let workflow = self.topo_args(&args).ok().stdout;
        self.write(WORKFLOW, &workflow);
        self.tool("actionlint", WORKFLOW).ok();
        self.sh("git add -A; git commit -qm workflow; git clone -q --bare . ../origin
            git remote add origin \"$PWD/../origin\"")
            .ok();
        workflow
    }

    fn act(&self, flags: &str) -> Ran {
        let offline = "-P ubuntu-latest=-self-hosted --action-offline-mode --no-cache-server \
            --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1 \
            --container-daemon-socket - -s GITHUB_TOKEN=the-write-token";
        self.tool("act", &format!("workflow_dispatch {offline} {flags}"))
    }

    /// Runs `script` in a fresh clone of the branch.
    fn on_the_branch(&self, script: &str) -> Ran {
        self.sh(&format!(
            "cd ..; rm -rf look; git clone -q -b topo/work origin look; cd look\n{script}"
        ))
    }

    fn sorted_runs(&self) -> String {
        let runs = self.runs();
        let mut runs: Vec<_> = runs.split(' ').collect();
        runs.sort();
        runs.join(" ")
    }

    fn assert_sealed(&self) {
        assert_eq!(self.on_the_branch("topo status --json").ok().json()["complete"], true);
        let refs = self.sh("git -C ../origin for-each-ref --format='%(refname)'").ok().stdout;
        assert_eq!(refs, "refs/heads/main\nrefs/heads/topo/work\n");
    }
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn three_waves_reach_the_seal_and_text_stays_text() {
    let node = |id: &str, deps: &str| {
        let gate = format!("env >> ~/seen; : {}; grep -qx done {id}.txt", quoted(HOSTILE));
        with(task(id, deps), json!({"title": format!("a title: {HOSTILE}"), "verify": gate}))
    };
    let nodes = [node("a", ""), node("b", ""), node("c", ""), node("d", "a b c"), node("e", "d")];
    let project = Project::job("", json!(nodes));
    let text = format!("{HOSTILE}\n  - run: x\r\t\u{2028}\u{85}\n");
    let worker = format!(
        "env >> ~/seen; echo $TOPO_NODE >> ~/runs; echo \"$KEY\" > ~/key; printf %s {} > ~/said\n{HONEST}",
        quoted(&text)
    );
    let client = format!("printf %s {} > ~/installed", quoted(&text));
    let flags =
        ["--exec", &worker, "--install-client", &client, "--secret", "KEY", "--max-shards", "2"];
    assert!(!project.publish(&flags).contains("a title"));

    project.act("-s KEY=sesame").ok().prints("The graph is sealed on topo/work");
    project.assert_sealed();
    project.on_the_branch("topo seal --check").ok();
    assert_eq!(
        project
            .on_the_branch("git diff --name-only origin/main -- '*.txt' | wc -l")
            .ok()
            .stdout
            .trim(),
        "5"
    );
    assert_eq!(project.sorted_runs(), "a b c d e");
    assert_eq!([project.read("../said"), project.read("../installed")], [text.clone(), text]);
    assert_eq!(project.read("../key"), "sesame\n");
    assert!(!project.path("../hacked").exists());
    // Unlike GitHub, act puts GITHUB_TOKEN in the environment of every step.
    let seen = project.read("../seen");
    let mut seen = seen.lines().filter(|line| !line.starts_with("GITHUB_TOKEN="));
    assert_eq!(
        seen.find(|line| line.contains("the-write-token") || line.starts_with("GITHUB_ENV=")),
        None
    );
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn a_failed_shard_costs_only_its_own_nodes_and_a_second_run_goes_on() {
    let bad = with(task("bad", ""), json!({"max-attempts": 1}));
    let project = Project::job("", json!([task("a", ""), bad, task("c", "a")]));
    let worker =
        format!("echo $TOPO_NODE >> ~/runs; test $TOPO_NODE != bad -o -e fixed && {HONEST}");
    project.publish(&["--exec", &worker]);

    project.act("").exits(1).prints("not done: bad");
    assert_eq!(project.sorted_runs(), "a bad c");
    project.on_the_branch("test -e a.txt -a -e c.txt -a ! -e bad.txt").ok();

    // The second run also covers an empty frontier, in its second wave.
    project.sh("touch fixed; git add -A; git commit -qm fix; git push -q origin main").ok();
    assert!(!project.act("").ok().stdout.contains("work-2"));
    assert_eq!(project.runs(), "bad");
    project.assert_sealed();
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn an_empty_frontier_goes_straight_to_the_seal() {
    let project = Project::job("", json!([{"id": "ask", "gate": "human"}]));
    project.publish(&["--executor", "claude,codex", "--install-client", "touch ~/installed"]);
    project.act("").exits(1).prints("not done: ask");
    project.on_the_branch("topo approve ask; git commit -qam approve; git push -q").ok();
    project.act("").ok();
    project.assert_sealed();
    assert!(!project.path("../installed").exists());
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn more_shards_than_a_matrix_holds_are_shared_out() {
    let nodes: Vec<_> = (0..300).map(|number| task(&format!("n{number}"), "")).collect();
    let project = Project::job("", json!(nodes));
    project.publish(&["--exec", HONEST]);
    project.act("-j start").ok().prints(",254,255]");
    let plan =
        project.sh("git -C ../origin log -1 --format=%B refs/topo/topo/work/1/1/plan").ok().json();
    let shards = plan["shards"].as_array().unwrap();
    let ids: Vec<_> = shards.iter().flat_map(|shard| shard.as_array().unwrap()).collect();
    let distinct: BTreeSet<_> = ids.iter().copied().map(Value::to_string).collect();
    assert_eq!((shards.len(), ids.len(), distinct.len()), (256, 300, 300));
}

#[test]
fn options_reach_the_workflow() {
    let project = Project::job("", json!([task("a", ""), task("b", "a")]));
    let print = |flags: &str| project.topo(&format!("workflow github --install x {flags}")).ok();
    print("--executor claude -- --max-cost 5")
        .prints("'npm install --global @anthropic-ai/claude-code'")
        .prints("'ANTHROPIC_API_KEY': ${{ secrets.ANTHROPIC_API_KEY }}")
        .prints("'--executor=claude' --max-cost 5\n")
        .prints("land-2:");
    let short =
        print("--executor codex --secret MINE --waves 1 --shard 7 --branch b/c --runs-on big")
            .notes("several runs")
            .prints("secrets.MINE")
            .prints("--shard 7")
            .prints("BRANCH: 'b/c'")
            .prints("runs-on: 'big'");
    assert!(!short.stdout.contains("land-2") && !short.stdout.contains("CODEX_API_KEY"));
    // An expression in a script would be pasted into it before the shell reads it.
    let mut scripts = short.stdout.lines().filter(|line| line.starts_with("          "));
    assert_eq!(scripts.find(|line| line.contains("${{") && !line.contains(": ${{")), None);
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn each_kind_of_worker_gets_what_it_needs_on_a_runner() {
    let steps = ["actions/setup-node@v6", "apparmor_restrict_unprivileged_userns=0"];
    for (flags, needs, said) in [
        ("--executor gemini,copilot", [true, false], "--global @google/gemini-cli @github/copilot"),
        ("--executor codex", [false, true], "secrets.CODEX_API_KEY"),
        ("--executor cursor --install-client x", [false, false], "secrets.CURSOR_API_KEY"),
        ("--acp my-agent", [false, false], "'--acp=my-agent'"),
    ] {
        let project = Project::job("", json!([task("a", "")]));
        let workflow = project.publish(&Vec::from_iter(flags.split(' ')));
        assert_eq!(steps.map(|step| workflow.contains(step)), needs, "{flags}");
        assert!(workflow.contains(said) && workflow.contains("actions/checkout@v6"), "{flags}");
        project
            .topo("workflow github --install x --executor goose")
            .exits(2)
            .notes("--install-client");
    }
}

#[test]
fn bad_options_are_refused_by_name() {
    let project = Project::job("", json!([task("a", "")]));
    project.topo("workflow github --exec x").exits(2).notes("--install");
    project.topo("workflow github --install x").exits(2).notes("--executor");
    for (flags, name) in [
        ("--branch ${{x}}", "--branch"),
        ("--branch a..b", "--branch"),
        ("--runs-on a'b", "--runs-on"),
        ("--secret A}}", "--secret"),
        ("--secret github_token", "--secret"),
        ("--max-shards 257", "--max-shards"),
        ("--waves 0", "--waves"),
        ("--json", "--json"),
        ("--workdir .", "--workdir"),
        ("-- --nodes a", "--nodes"),
        ("-- --max-time soon", "--max-time"),
    ] {
        let ran = project.topo(&format!("workflow github --install x --exec x {flags}")).exits(2);
        assert!((ran.stderr + &ran.stdout).contains(name), "{flags}");
    }
    let outside = Project::with(json!([task("a", "")]));
    outside.topo("workflow github --install x --exec x").exits(1).notes("git init");
}

#[test]
#[ignore = "needs act and actionlint; tests/run installs them"]
fn the_manuals_check_for_pull_requests_passes_actionlint() {
    let manual = include_str!("../../references/guide-ci.md");
    let workflow = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::empty();
    project.write(WORKFLOW, workflow);
    project.tool("actionlint", WORKFLOW).ok();
}

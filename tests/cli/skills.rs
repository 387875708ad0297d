//! The skills: installed, valid, found by the clients, and consistent with the commands.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::hooks::session;
use crate::job::{approval, task};
use crate::mock::{Mock, Move};
use crate::support::{Project, Ran, TOPO, tool};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const NAMES: [&str; 3] = ["task-topology", "task-graph-once", "task-loop"];
const LOOP: &str = ".agents/skills/task-loop/SKILL.md";

fn source(path: &str) -> String {
    fs::read_to_string(Path::new(SOURCE).join(path)).unwrap()
}

#[test]
fn every_link_in_an_installed_skill_leads_somewhere() {
    let project = Project::empty();
    project.topo("skill install --scope user").ok();
    let pages = project.sh("find ~/.claude ~/.agents -name '*.md'").ok().stdout;
    assert!(pages.lines().count() > 30);
    for page in pages.lines().map(Path::new) {
        for link in fs::read_to_string(page).unwrap().split("](").skip(1) {
            let target = link.split([')', '#']).next().unwrap();
            assert!(
                !target.ends_with(".md") || page.with_file_name(target).is_file(),
                "{page:?}: {target}"
            );
        }
    }
}

#[test]
fn the_skills_and_the_plugin_have_the_crates_version() {
    let version = env!("CARGO_PKG_VERSION");
    for name in NAMES {
        assert!(
            source(&format!("skills/{name}/SKILL.md")).contains(&format!("version: \"{version}\""))
        );
    }
    let plugin: Value = serde_json::from_str(&source(".claude-plugin/plugin.json")).unwrap();
    assert_eq!(plugin["version"], version);
}

#[test]
fn edits_and_other_files_are_never_lost_unasked() {
    let project = Project::empty();
    assert_eq!(project.topo("skill install").ok().stdout.lines().count(), 6);
    project.topo("skill install").ok().prints("nothing to change");
    project.write(LOOP, "mine");
    project.write(".claude/skills/task-loop/notes.md", "mine");
    for line in ["skill install", "skill uninstall"] {
        project.topo(line).exits(1).notes("not as topo wrote them: SKILL.md");
    }
    assert_eq!(project.read(LOOP), "mine");
    assert!(project.path(".claude/skills/task-loop/SKILL.md").exists());

    project.topo("skill uninstall --force").ok();
    assert_eq!(project.sh("find . -type f").ok().stdout, "./.claude/skills/task-loop/notes.md\n");
}

#[test]
fn what_an_older_version_wrote_is_renewed() {
    let project = Project::empty();
    let of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let files = ["SKILL.md", "references/old.md", "../../../precious"];
    files.iter().for_each(|file| project.write(&format!(".agents/skills/task-loop/{file}"), "abc"));
    let manifest =
        json!({"version": "0.0.1", "files": Value::from_iter(files.map(|file| (file, of_abc)))});
    project.write(".agents/skills/task-loop/.installed.json", &manifest.to_string());

    project.topo("skill install").ok();
    assert_eq!(project.read(LOOP), source("skills/task-loop/SKILL.md"));
    assert!(!project.path(".agents/skills/task-loop/references").exists());
    assert_eq!(project.read("precious"), "abc");
}

#[test]
#[ignore = "needs agentskills and the agent clients; tests/run installs them"]
fn the_skills_are_valid_and_each_client_finds_them() {
    for (client, scope) in
        [("claude", "project"), ("codex", "project"), ("claude", "user"), ("codex", "user")]
    {
        let project = Project::job("", json!([task("a", "")]));
        project.topo(&format!("skill install --scope {scope}")).ok();
        let mock = Mock::new(|_| Move::Say("Hello.".into()));
        session(&mock, &project, client, &[]);
        let request = mock.requests()[0].body.to_string();
        assert!(NAMES.iter().all(|name| request.contains(name)), "{client}, {scope}");
    }
    for name in NAMES {
        let (project, skill) = (Project::empty(), format!("{SOURCE}/skills/{name}"));
        Ran::from(
            project.command(&tool("agentskills")).args(["validate", &skill]).output().unwrap(),
        )
        .ok();
    }
}

#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn the_repository_is_a_plugin() {
    let (project, mock) = (Project::empty(), Mock::new(|_| Move::Say("Hello.".into())));
    // The install is from a copy, to keep the build's output out of it.
    let script =
        "mkdir ~/source; cp -R \"$0\"/.claude-plugin \"$0\"/skills \"$0\"/references ~/source
        claude plugin validate \"$0\"; claude plugin validate \"$0\"/.claude-plugin/plugin.json
        cd ~/source; claude plugin marketplace add ./; claude plugin install topo@topo
        cd ~/shop; PATH=$(dirname \"$1\"):$PATH claude -p Hello";
    Ran::from(mock.command(&project, "sh").args(["-ec", script, SOURCE, TOPO]).output().unwrap())
        .ok();
    let request = mock.requests().pop().unwrap().body.to_string();
    assert!(request.contains("topo:task-topology") && request.contains("topo__verify"));
}

/// Runs a skill's blocks as one script. The work is done just before each `topo verify`, and by the
/// real client wherever `topo` starts one.
#[test]
#[ignore = "needs the agent clients; tests/run installs them"]
fn every_command_in_the_skills_runs() {
    let mock = Mock::new(|request| match request.stage() {
        "review" if request.results.is_empty() => Move::Data(approval()),
        "do" if request.results.is_empty() => {
            let name = Some(request.node()).filter(|node| !node.is_empty()).unwrap_or("auth");
            Move::Shell(format!("mkdir -p app && touch app/{name}.sh"))
        }
        _ => Move::Say("Done.".into()),
    });
    for (name, last_words) in
        NAMES.into_iter().zip(["**Sealed.** 3 of 3", "sealed", "the gate passes"])
    {
        let project = Project::empty();
        for test in ["auth", "users", "store"] {
            project.write(&format!("tests/{test}.sh"), &format!("test -f app/{test}.sh"));
        }
        project.write("tests/all.sh", "sh tests/auth.sh && sh tests/users.sh");
        project.sh("git init -q; git add .; git commit -qm start; mkdir ~/bin").ok();
        project.write("../.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
        symlink(TOPO, project.path("../bin/topo")).unwrap();

        let skill = source(&format!("skills/{name}/SKILL.md"));
        let blocks = skill.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let prepared =
            blocks.flat_map(str::lines).map(|line| match line.contains(" verify auth") {
                true => format!("mkdir app; touch app/auth.sh; {line}\n"),
                false => format!("{line}\n"),
            });
        let script = format!("PATH=~/bin:$PATH\n{}", String::from_iter(prepared));
        let ran = mock.command(&project, "bash").args(["-exc", &script]).output().unwrap();
        Ran::from(ran).ok().prints(last_words);
        for mention in skill.split("`topo ").skip(1) {
            project.topo(&format!("{} --help", mention.split('`').next().unwrap())).ok();
        }
    }
}

//! Runs the manual's commands as they are written, and follows its links.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde_json::json;

use crate::help::commands_and_subcommands;
use crate::job::{approval, print};
use crate::support::{Project, TOPO};
use crate::transcripts::program;

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let references = fs::read_dir(top.join("references")).unwrap().map(|it| it.unwrap().path());
    let paths =
        references.filter(|it| it.extension().unwrap() == "md").chain([top.join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split("\n```").next().unwrap()).collect()
}

/// Each block has a repository of its own. A command has to print the lines that follow it, in
/// order, and to fail if the last of them is `[exit N]`.
#[test]
fn every_transcript_is_true() {
    let pages = pages();
    let transcripts: Vec<_> = pages.iter().flat_map(|(_, text)| blocks(text, "console")).collect();
    assert!(transcripts.len() > 5);
    for block in transcripts {
        let project = Project::empty();
        project.sh("git init -q; topo init").ok();
        for step in format!("\n{block}").replace("\\\n", "").split("\n$ ").skip(1) {
            let mut lines = step.lines();
            let ran = project.sh(&format!("{{ {}\n}} 2>&1", lines.next().unwrap()));
            let (mut printed, mut code) = (ran.stdout.lines(), 0);
            for line in lines {
                match line.strip_prefix("[exit ") {
                    Some(exit) => code = exit.trim_end_matches(']').parse().unwrap(),
                    None => assert!(
                        printed.any(|printed| printed.starts_with(line)),
                        "$ {step}\nprinted:\n{}",
                        ran.stdout
                    ),
                }
            }
            assert_eq!(ran.code, Some(code), "$ {step}\nprinted:\n{}", ran.stdout);
        }
    }
}

/// The project that the manual speaks of, with a script as the only `claude` on its PATH.
fn shop() -> Project {
    let node = |id: &str, deps: &str| {
        let [file, test] = ["app", "tests"].map(|folder| format!("{folder}/{id}.sh"));
        json!({"id": id, "deps": deps, "files": [file], "protect": [test], "verify": format!("sh {test}")})
    };
    let mut nodes = [node("middleware", ""), node("users", "middleware")];
    nodes[1]["satisfies"] = json!(["c1", "c2"]);
    let criteria = json!([{"id": "c1", "text": "Users log in"}, {"id": "c2", "text": "It runs", "source": "implicit"}]);
    let plan = json!({"goal": "# Auth", "criteria": criteria, "verify": "sh tests/all.sh", "nodes": nodes});
    let gate = json!({"id": "middleware", "files": ["app/middleware.sh"], "verify": "sh tests/middleware.sh"});
    let answers = [
        ("plan", plan),
        ("gates", json!({"nodes": [gate], "verify": "sh tests/all.sh"})),
        ("revise", json!({"nodes": [node("expired", "")]})),
        ("repair", json!({"reason": "it is large", "nodes": [node("expired", "")]})),
        ("review", approval()),
    ];
    let result =
        json!({"type": "result", "is_error": false, "result": "Done.", "total_cost_usd": 0.01});
    let arms = answers.map(|(stage, answer)| {
        let mut result = result.clone();
        result["structured_output"] = answer;
        format!("{stage}) {}; echo;;\n", print(&result))
    });
    let claude = format!(
        r#"brief=$(cat); stage=$TOPO_STAGE
        case "$*" in *independent_of*) stage=gates;; esac
        case $stage in {}
        *)  [ "$TOPO_NODE" != users ] || ! rm ~/asks 2>/dev/null || topo ask '401 or 403?' >&2
            case $TOPO_NODE in users | expired) id=$TOPO_NODE;; *) id=middleware;; esac
            [ "$stage" != do ] && [ "$1" != -p ] || echo 'echo 401' > app/$id.sh
            {}; echo;;
        esac"#,
        arms.concat(),
        print(&result)
    );

    let mut project = Project::empty();
    program(&project, "claude", &claude);
    let script = format!(
        "ln -s {TOPO} $(sh -c 'command -v git') ~/bin; git init -q; mkdir app tests; echo true > app/main.sh
        for id in middleware users expired; do echo \"sh app/$id.sh | grep -x 401\" > tests/$id.sh; done
        echo 'sh app/main.sh' > tests/all.sh; echo '- [ ] Middleware' > plan.md
        git config user.name test; git config user.email test@example.com; git add -A; git commit -qm start"
    );
    project.sh(&script).ok();
    project.env.push(("PATH", format!("{}:/usr/bin:/bin", project.path("../bin").display())));
    project.env.push(("BROWSER", "true".into()));
    project
}

#[test]
fn every_script_succeeds() {
    const PLANNED: &str = "topo plan --yes Auth; git add -A; git commit -qm plan";
    for (path, text) in pages() {
        // `tests/install` and CI run the commands that build and test topo itself.
        let scripts: Vec<_> =
            blocks(&text, "sh").into_iter().filter(|it| !it.starts_with("cargo ")).collect();
        let (before, scripts) = match path.file_stem().unwrap().to_str().unwrap() {
            _ if scripts.is_empty() => continue,
            "README" => (String::new(), vec![scripts.join("\n") + "\ntopo seal --check"]),
            // Its scripts are alternatives.
            "guide-plan" => (String::new(), scripts.into_iter().map(String::from).collect()),
            "guide-unstick" => (
                format!("{PLANNED}; touch ~/asks; ! topo run --branch auth"),
                vec![scripts.join("\n")],
            ),
            "guide-review" => {
                (format!("{PLANNED}; topo run --branch auth"), vec![scripts.join("\n")])
            }
            "guide-ci" => (format!("{PLANNED}; topo run"), vec![scripts.join("\n")]),
            _ => (PLANNED.into(), vec![scripts.join("\n")]),
        };
        for script in scripts {
            let project = shop();
            project.sh(&before).ok();
            // `set -e` would pass over a failure before `&&`.
            let ran = project.sh(&format!("set -x\n{}", script.replace(" && ", "; ")));
            assert_eq!(ran.code, Some(0), "{}\n{}\n{}", path.display(), ran.stdout, ran.stderr);
        }
    }
}

#[test]
fn every_command_and_flag_in_the_prose_exists() {
    let project = Project::empty();
    let commands = commands_and_subcommands(&project);
    let helps: Vec<_> =
        commands.iter().map(|it| project.sh(&format!("{it} --help")).stdout).collect();
    let (spans, flags) = (Regex::new("`([^`]+)`").unwrap(), Regex::new("--[a-z][a-z-]+").unwrap());
    for (path, text) in pages() {
        let prose = String::from_iter(text.split("```").step_by(2)).replace('\n', " ");
        for span in spans.captures_iter(&prose).map(|found| format!("{} ", &found[1])) {
            let is_named = |(command, _): &(&String, _)| span.starts_with(&format!("{command} "));
            let named: String =
                commands.iter().zip(&helps).filter(is_named).map(|it| &**it.1).collect();
            let names_one =
                span.strip_prefix("topo ").is_some_and(|it| it.starts_with(char::is_lowercase));
            assert!(!names_one || !named.is_empty(), "{}: {span}", path.display());
            for flag in flags.find_iter(&span).filter(|_| names_one) {
                assert!(named.contains(flag.as_str()), "{}: {span}", path.display());
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_heading_and_the_readme_to_every_page() {
    let (pages, links) = (pages(), Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap());
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, text) in &pages {
        for link in links.captures_iter(text) {
            let target =
                if link[1].is_empty() { path.clone() } else { path.with_file_name(&link[1]) };
            let target = String::from_utf8_lossy(&fs::read(target).expect(&link[0])).into_owned();
            let mut anchors = target.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(
                link[2].is_empty() || anchors.any(|it| it == link[2]),
                "{path:?}: {}",
                &link[0]
            );
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || pages.last().unwrap().1.contains(&format!("/{name})")),
            "{name}"
        );
    }
}

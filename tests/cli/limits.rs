//! Oversized or misleading inputs. None may cause a hang, a panic or a false `done`.

use std::fs::File;
use std::process::Stdio;

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::{Dice, FILE, Project, Ran, TOPO, eventually};

/// Shell commands that create something other than a regular file at `$at`.
const ODDITIES: [&str; 4] =
    ["mkfifo $at", "ln -s /dev/zero $at", "ln -s $(basename $at) $at", "ln -s / $at"];

/// Runs `topo` with 1 GB of memory and 10 s of CPU. A hang fails the test.
#[track_caller]
fn capped(project: &Project, line: &str) -> Ran {
    // macOS has no such limit on memory.
    let script = format!("ulimit -v 1048576 2>/dev/null; ulimit -t 10; exec \"$0\" {line}");
    let [stdout, stderr] = ["../stdout", "../stderr"];
    let mut child = project
        .command("sh")
        .args(["-c", &script, TOPO])
        .stdout(File::create(project.path(stdout)).unwrap())
        .stderr(File::create(project.path(stderr)).unwrap())
        .spawn()
        .unwrap();
    eventually(&format!("`topo {line}` has ended"), || child.try_wait().unwrap().is_some());
    let code = child.wait().unwrap().code();
    Ran { line: line.to_owned(), code, stdout: project.read(stdout), stderr: project.read(stderr) }
}

#[test]
fn each_limit_is_refused_by_name_in_little_memory() {
    let node = "<article class=node id=a>\n<h3>a</h3>\n<p>b</p>\n</article>\n";
    let attributes = |value| String::from_iter((0..300_000).map(|nth| format!("a{nth}{value} ")));
    for (graph, limit) in [
        (node.repeat(500_001), "500,000 nodes"),
        ("<div>".repeat(510) + &"</div>".repeat(510), "512 deep"),
        ("<div>".repeat(500_000), "512 deep"),
        ("<b>".repeat(500_000), "512 deep"),
        ("<br>".repeat(60_000_000), "1,000,000 tags"),
        ("<br>".repeat(2_000_000), "1,000,000 tags"),
        (">".repeat(3_000_000), "1,000,000 tags"),
        (format!("<!-- {} -->", "junk ".repeat(50_000_000)), "32 MiB"),
        (format!("<article class=node id=a {}>", attributes("")), "1,000 attributes"),
        (format!("some text </p {}>", attributes("='>'")), "1,000 attributes"),
    ] {
        let project = Project::typed(&graph);
        capped(&project, "validate").exits(1).prints(limit);
        project.unchanged_by(|| capped(&project, "add z").exits(1).notes(limit));
    }
    // With html, body and main, the nesting depth is 512.
    let project = Project::typed(&("<div>".repeat(509) + &"</div>".repeat(509)));
    capped(&project, "validate").ok();

    File::create(project.path(FILE)).unwrap().set_len(5 << 30).unwrap();
    for line in ["status", "add z", "seal"] {
        capped(&project, line).exits(2).notes("256 MiB");
    }
}

#[test]
fn junk_is_refused_in_little_memory_by_every_command_that_reads_a_file() {
    let (project, mut dice) = (Project::job("", json!([task("a", "")])), Dice(1));
    let random = Vec::from_iter((0..1 << 20).map(|_| dice.below(256) as u8));
    for block in [random, vec![0x80; 1 << 20], vec![b'x'; 1 << 20]] {
        std::fs::write(project.path("junk.md"), block.repeat(238)).unwrap();
        capped(&project, "validate junk.md").exits(1).prints("limit");
        for line in ["import junk.md", "add < junk.md", "repair a --from junk.md", "goal junk.md"] {
            let ran = project.unchanged_by(|| capped(&project, line));
            assert!(
                matches!(ran.code, Some(1 | 2)) && ran.stderr.len() < 1000,
                "{line}: {:?}",
                ran.code
            );
        }
    }
}

#[test]
fn words_in_a_comment_a_script_or_a_value_are_not_attributes() {
    let words = "word ".repeat(5000);
    let graph = format!(
        "<!-- <p {words} --><script>a<b {words}</script>
        <article class=node id=a title='> <p {words}'><p>{words}</p></article>"
    );
    Project::typed(&graph).topo("validate").ok();
}

#[test]
fn a_hyperedge_between_two_wide_phases_is_answered_without_holding_its_edges() {
    let [first, second] =
        ["a", "b"].map(|it| Vec::from_iter((0..4000).map(|n| format!("{it}{n}"))));
    let node = |id| format!("<article class=node id={id} data-verify='test -f {id}'></article>\n");
    let nodes = String::from_iter(first.iter().chain(&second).map(node));
    let [deps, members] = [&first, &second].map(|ids| ids.join(" "));
    let edge = format!("<div class=hyperedge data-deps='{deps}' data-members='{members}'></div>");
    let project = Project::typed(&(nodes + &edge));

    capped(&project, "frontier").ok().prints(&format!(" b3999(needs: {deps})\ndone: 0/8000\n"));
    let last = json!({"id": "b3999", "needs": first});
    capped(&project, "frontier --json").ok().prints(&format!("{last}],\"done\":0"));
    let export = capped(&project, "export json").ok().json();
    assert_eq!(export["joins"], json!([{"from": first, "to": second}]));
    assert_eq!(export["edges"], json!([]));
    assert_eq!(capped(&project, "export dot").ok().stdout.matches(" -> ").count(), 8000);
    assert_eq!(capped(&project, "export mermaid").ok().stdout.matches(" --> ").count(), 8000);
    for line in ["validate", "status", "show b1", "report", "report --html", "next --agent w"] {
        capped(&project, line).ok();
    }
}

#[test]
#[ignore = "slow; tests/run runs it"]
fn no_write_takes_the_file_over_its_limit() {
    let nodes =
        String::from_iter((0..4000).map(|n| format!("<article class=node id=a{n}></article>")));
    let project = Project::typed(&(nodes + "<p>PAD</p>"));
    let room = (256 << 20) - project.read(FILE).len();
    project.replace(FILE, "PAD", &"x".repeat(room));
    project.unchanged_by(|| project.topo("add b").exits(1).notes("over the limit of 256 MiB"));
}

#[test]
fn a_topology_that_is_no_file_is_refused() {
    for (make, why) in ODDITIES.iter().zip(["regular file", "regular file", "symbolic links"]) {
        let project = Project::empty();
        project.sh(&format!("mkdir topology; at={FILE}; {make}")).ok();
        for line in ["status", "add a --verify true", "seal", "run --exec true", "init"] {
            capped(&project, line).exits(2).notes(why);
        }
        assert!(!project.path("topology/.topo").exists());
        assert!(!project.path(FILE).symlink_metadata().unwrap().is_file(), "{make}");
    }
}

#[test]
fn every_write_goes_through_a_topology_that_is_a_link() {
    let project = Project::job("", json!([task("a", "")]));
    project
        .sh(&format!(
            "mkdir docs; mv topology docs/plan; mkdir topology
            ln -s ../docs/plan/topology.html {FILE}; topo config workdir ../.."
        ))
        .ok();
    project.sh("topo add b --verify 'test -e a.txt' --deps a --kind check; topo render").ok();
    project.run(HONEST, "").ok();
    assert!(project.path(FILE).is_symlink() && project.is_complete());
    project.sh("topo init --force --project anew").ok();
    assert!(project.path(FILE).is_symlink() && project.read(FILE).contains("anew"));
    project.sh("topo add c --verify 'test -e a.txt'; topo verify c").ok();
}

/// A node with a path of each kind, whose gate checks only `a.txt`.
fn with_every_kind_of_path() -> Project {
    let paths = json!({"files": "a.txt file folder/ glob/*.c", "inputs": "input", "protect": "test", "artifacts": "dist/"});
    Project::job("mkdir folder glob dist", json!([with(task("a", ""), paths)]))
}

const PLACES: [&str; 7] = ["file", "input", "test", "dist/x", "folder/x", "glob/x.c", "elsewhere"];

#[test]
fn pipes_devices_and_loops_are_never_opened_and_never_pass_for_files() {
    for make in ODDITIES {
        let project = with_every_kind_of_path();
        project.sh(&format!("for at in {}; do {make}; done", PLACES.join(" "))).ok();
        capped(&project, &format!("run --exec '{HONEST}'")).ok();
        capped(&project, "seal --check").ok();
        for place in PLACES {
            project.sh(&format!("mv {place} ../aside; touch {place}")).ok();
            let state = if place == "elsewhere" { "done" } else { "stale" };
            assert_eq!(
                (project.states().as_str(), project.is_complete()),
                (state, false),
                "{make}"
            );
            project.sh(&format!("mv ../aside {place}")).ok();
        }
        assert!(project.is_complete());
    }
}

#[test]
fn what_a_link_leads_to_outside_the_workdir_is_proven_too() {
    let links = PLACES[..6].iter().map(|place| (*place, "far/x"));
    for (place, target) in links.chain([("file", "far"), ("dist", "far"), ("glob", "far")]) {
        let project = with_every_kind_of_path();
        project
            .sh(&format!(
                "mkdir ~/far; touch ~/far/x ~/far/x.c; rm -rf {place}; ln -s ~/{target} {place}
                echo done > a.txt; topo seal; echo changed | tee ~/far/x ~/far/x.c"
            ))
            .ok();
        assert_eq!(project.states(), "stale", "{place} to {target}");
        project.sh("true | tee ~/far/x ~/far/x.c").ok();
        assert!(project.is_complete());
        assert!(!project.read(FILE).contains("far/"), "the file names a path of one machine");
    }
}

#[test]
fn a_link_into_a_workers_own_folder_is_not_done_once_that_is_gone() {
    let project = Project::job("echo out > .gitignore", json!([task("a", "")]));
    project.run("echo done > out; ln -s $PWD/out a.txt", "");
    assert_eq!(project.history("a"), "landed");
    assert_eq!((project.states().as_str(), project.is_complete()), ("stale", false));
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf_8_are_told_apart() {
    for folder in ["folder", "glob", "dist", "."] {
        let project = with_every_kind_of_path();
        let [one, other] = ["376", "377"].map(|byte| format!("{folder}/$(printf '\\{byte}').c"));
        project.sh(&format!("echo 1 > {one}; echo 2 > {other}")).ok();
        project.run(HONEST, "").ok();
        project.sh(&format!("echo 3 > {one}")).ok();
        let state = if folder == "." { "done" } else { "stale" };
        assert_eq!((project.states().as_str(), project.is_complete()), (state, false), "{folder}");
    }

    let project = Project::job("mkdir t", json!([with(task("a", ""), json!({"protect": "t/"}))]));
    project.sh("touch t/$(printf '\\376') t/$(printf '\\377'); topo preflight").ok();
    project.sh("echo done > a.txt; echo weaker > t/$(printf '\\376')").ok();
    project.topo("verify a").exits(1).prints("protected");
}

#[test]
#[ignore = "slow; tests/run runs it"]
fn a_file_of_five_gigabytes_is_read_to_its_end_in_little_memory() {
    let project = Project::with(json!({"id": "a", "inputs": "big", "verify": "test -s big"}));
    File::create(project.path("big")).unwrap().set_len(5 << 30).unwrap();
    let script = "ulimit -v 1048576 2>/dev/null || true; topo verify a
        printf x | dd of=big bs=1 seek=5368709119 conv=notrunc; topo show a";
    project.sh(script).ok().prints("big changed");
}

#[test]
fn a_gitignore_too_large_to_hold_is_passed_over() {
    let project = Project::with(json!({"id": "a", "files": "d/*.c", "verify": "test -d d"}));
    project.write("d/x.c", "");
    File::create(project.path("d/.gitignore")).unwrap().set_len(5 << 30).unwrap();
    capped(&project, "verify a").ok();
}

#[test]
fn a_pipe_in_place_of_one_of_the_workspaces_files_holds_nothing_up() {
    let project = Project::job("", json!([task("a", "")]));
    let names = "GOAL.md FINDINGS.md REVIEW.md nodes/a.md .topo/.gitignore .topo/leases.json \
        .topo/phase .topo/staged .topo/logs/a.log .topo/running/a";
    project
        .sh(&format!(
            "topo config notify true; topo criterion add works; cd topology
            mkdir -p .topo/logs .topo/running; rm -f {names}; mkfifo {names}"
        ))
        .ok();
    capped(&project, "set a --title x --satisfies c1").ok();
    capped(&project, &format!("run --exec '{HONEST}'")).ok();

    project.sh("rm topology/.topo/lock; mkfifo topology/.topo/lock").ok();
    capped(&project, "set a --title y").exits(1).notes(".topo/lock: it is not a regular file");
}

#[test]
fn git_is_not_left_waiting_on_a_pipe_where_it_looks_for_rules() {
    let project = Project::job("mkdir d; touch d/x", json!([task("a", "")]));
    project.sh("mkfifo d/.gitignore").ok();
    capped(&project, &format!("run --exec 'mkfifo .gitattributes; {HONEST}'")).ok();
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn a_damaged_scratch_folder_is_hidden_from_git_again() {
    let project = Project::job("", json!([task("a", "")]));
    project.sh("echo garbage > topology/.topo/.gitignore; topo next --agent w").ok();
    assert_eq!(project.sh("git status --porcelain topology/.topo").ok().stdout, "");
}

#[test]
fn damage_to_a_checkouts_papers_excuses_no_review() {
    let project = Project::job("", json!([task("a", "")]));
    let opened = project.topo("workflow open a --lens gaming --json").ok().json();
    let land = format!("land a --from {}", opened["folder"].as_str().unwrap());
    project.write(&format!("{}/a.txt", opened["folder"].as_str().unwrap()), "done\n");
    project.topo(&land).exits(1).notes("still needs review");
    project.write("topology/.topo/checkouts/a/due", "");
    project.topo(&land).exits(2).notes("cannot read");
    assert!(!project.path("a.txt").exists());
}

#[test]
fn with_nobody_to_read_its_output_a_command_still_does_its_job() {
    for redirection in ["", ">&-", ">&- 2>&-", "2>&1"] {
        let project = Project::job("", json!([task("a", "")]));
        for (line, code) in [
            ("add b --deps a --kind check --verify 'echo said; test -e a.txt'", 0),
            ("verify a", 1),
            ("run --exec 'echo said; echo done > a.txt'", 0),
            ("seal --json", 0),
            ("status", 0),
            ("validate", 0),
            ("show a --json", 0),
            ("export dot", 0),
            ("report", 0),
            ("completions bash", 0),
            ("--help", 0),
        ] {
            let closed_pipe = std::io::pipe().unwrap().1;
            let mut command = project.command("sh");
            command.args(["-c", &format!("exec \"$0\" {line} {redirection}"), TOPO]);
            Ran::from(command.stdout(Stdio::from(closed_pipe)).output().unwrap()).exits(code);
        }
        assert!(project.is_complete() && !project.read(FILE).contains("\nsaid"));
    }
}

#[test]
fn a_usage_error_quotes_an_argument_as_text() {
    const TEXT: &str = "mark\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    for args in [&[TEXT][..], &["schema", TEXT], &["run", "--jobs", TEXT]] {
        let said = Project::empty().topo_args(args).exits(2).stderr;
        assert!(
            said.starts_with("error: ")
                && !said.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{said:?}"
        );
    }
}

#[test]
fn no_command_passes_on_what_a_terminal_would_act_on() {
    const TEXT: &str = "mark\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}2J\u{7f}\u{202e}";
    let fields = json!({"title": TEXT, "objective": TEXT, "prompt": TEXT, "verify": "cat ~/text; false", "max-attempts": 9});
    let held = json!({"id": "b", "title": TEXT, "status": "blocked", "reason": TEXT});
    let project = Project::job("", json!([with(task("a", ""), fields), held]));
    project.write("../text", TEXT);
    project.write("topology/GOAL.md", TEXT);
    project.topo_args(&["config", "arc", TEXT]).ok();
    project.topo_args(&["criterion", "add", TEXT]).ok();
    for line in [
        "verify a",
        "status",
        "show a",
        "show b",
        "config",
        "criterion list",
        "report",
        "export dot",
        "export mermaid",
        "export json",
        "workflow json",
        "workflow claude",
        "hook start",
        "hook stop",
        "seal",
        "seal --check",
        "next --agent w; topo release a",
        "loop task --exec 'cat ~/text' --verify 'cat ~/text; false'",
        "set a --max-attempts 3; topo run --exec 'cat ~/text; exit 1'",
    ] {
        let both = format!(
            "topo {line} || true; topo {} || true",
            line.replace(';', " --json;") + " --json"
        );
        let Ran { stdout, stderr, .. } = project.sh(&both);
        let said = stdout + &stderr;
        assert!(said.contains("mark"), "{line} shows no such text: {said}");
        assert!(!said.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{7f}', '\u{202e}']), "{said:?}");
    }
    assert_eq!(project.show("a")["title"], TEXT);
}

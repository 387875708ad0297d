//! Seeded plans in every Markdown format, written in the many ways that people write them.

use std::collections::BTreeMap;

use crate::support::{Dice, Project};

const FORMATS: [&str; 6] = ["speckit", "kiro", "openspec", "superpowers", "gsd", "backlog"];

/// A task's title, and whether it is finished.
type Task = (String, bool);

/// Writes a plan whose tasks go in order, and returns its path.
fn write(project: &Project, format: &str, tasks: &[Task], dice: &mut Dice) -> &'static str {
    let (bullet, indent) = (dice.pick(&["-", "*", "+"]), dice.pick(&["  ", "    ", "\t"]));
    let (hashes, fence) = (dice.pick(&["##", "###", "####"]), dice.pick(&["```", "~~~", "````"]));
    let (tick, word) = (dice.pick(&["x", "X"]), dice.pick(&["Task", "task", "TASK"]));
    let (start, end) = (dice.pick(&["", "\u{feff}", "\n"]), dice.pick(&["\n", "\r\n", "  \n"]));
    let save = |path: &str, text: &str| {
        project.write(path, &(start.to_owned() + &text.replace('\n', end)))
    };
    let example =
        format!("{fence}\n{bullet} [ ] 99.1 T099 No task\n## Task 99: No task\n{fence}\n");
    project.sh("rm -rf backlog .planning").ok();

    let mut text = String::new();
    for ((title, is_done), n) in tasks.iter().zip(1..) {
        let mark = format!("{bullet} [{}]", if *is_done { tick } else { " " });
        match format {
            "speckit" => text += &format!("{mark} T{n:03} {title}\n"),
            "kiro" => {
                text += &format!("{mark} {n}. {title}\n{indent}{bullet} _Requirements: 1.{n}_\n")
            }
            "openspec" => text += &format!("{hashes} {n}. Group\n{mark} {n}.1 {title}\n"),
            "superpowers" => {
                text += &format!("{hashes} {word} {n}: {title}\n{mark} **Step 1: Go**\n")
            }
            "gsd" => {
                let before = if n == 1 { String::new() } else { format!("{:02}", n - 1) };
                let body = format!("<{word} type='auto'>\n{indent}<name>{title}</name>\n</{word}>");
                let plan =
                    format!("---\ndepends_on: [{before}]\nfiles_modified: []\n---\n{body}\n");
                save(&format!(".planning/phases/01-x/01-{n:02}-PLAN.md"), &plan);
                is_done.then(|| save(&format!(".planning/phases/01-x/01-{n:02}-SUMMARY.md"), ""));
            }
            _ => {
                // Backlog.md's ids are not positions, so the title's own number is used.
                let id = |title: &str| format!("{word}-{}", title.rsplit(' ').next().unwrap());
                let before = tasks[..n - 1].last().map(|it| id(&it.0)).unwrap_or_default();
                let status = if *is_done { dice.pick(&["Done", "done"]) } else { "To Do" };
                let front = format!("title: {title}\nstatus: {status}\ndependencies: [{before}]");
                save(
                    &format!("backlog/tasks/{n} - x.md"),
                    &format!("---\nid: {}\n{front}\n---\n{example}", id(title)),
                );
            }
        }
        text += if dice.one_in(4) { &example } else { "" };
    }
    match format {
        "gsd" => return ".planning/phases/01-x",
        "backlog" => return "backlog",
        _ => save("plan/tasks.md", &text),
    }
    "plan/tasks.md"
}

/// Checks that each task has one node, in its state, and that only the first open one is ready.
fn assert_is_the_plan(project: &Project, tasks: &[Task], context: &str) {
    let nodes = project.exported()["nodes"].as_array().unwrap().clone();
    let text = |node: &serde_json::Value, key| node[key].as_str().unwrap().to_owned();
    let states = BTreeMap::from_iter(nodes.iter().map(|it| (text(it, "title"), text(it, "state"))));
    assert_eq!((nodes.len(), states.len()), (tasks.len(), tasks.len()), "{context}");
    let first_open = tasks.iter().position(|(_, is_done)| !is_done);
    for (at, (title, is_done)) in tasks.iter().enumerate() {
        let open = if first_open == Some(at) { "ready" } else { "waiting" };
        assert_eq!(states[title], if *is_done { "unproven" } else { open }, "{title}: {context}");
    }
}

#[test]
fn every_way_of_writing_a_plan_gives_its_graph_and_an_insertion_moves_no_state() {
    for (format, seed) in FORMATS.into_iter().flat_map(|it| (0..6).map(move |seed| (it, seed))) {
        let (project, dice) = (Project::empty(), &mut Dice(seed));
        let (count, context) = (2 + dice.below(6), format!("{format}, seed {seed}"));
        let finished = dice.below(count);
        let mut tasks =
            Vec::from_iter((0..count).map(|n| (format!("Job {}", n + 1), n < finished)));
        let path = write(&project, format, &tasks, dice);
        project.topo(&format!("import {path} --strict")).ok().prints(&format!("{format}: "));
        assert_is_the_plan(&project, &tasks, &context);

        // The first open task is finished in topo only, and a new one is inserted after it.
        let id = project.ready();
        project.topo(&format!("set {id} --status done")).ok();
        tasks.insert(finished + 1 + dice.below(count - finished), ("Job 50".into(), false));
        write(&project, format, &tasks, dice);
        project.topo(&format!("import {path}")).ok().prints("1 node added");
        tasks[finished].1 = true;
        assert_is_the_plan(&project, &tasks, &context);
        project.unchanged_by(|| project.topo(&format!("import {path}")).ok());
    }
}

#[test]
fn ralphs_variants_give_the_same_graph() {
    for seed in 0..12 {
        let dice = &mut Dice(seed);
        let (count, list) = (2 + dice.below(6), dice.pick(&["stories", "userStories"]));
        let (finished, key) = (dice.below(count), dice.pick(&["dependsOn", "dependencies"]));
        let tasks = Vec::from_iter((0..count).map(|n| (format!("Job {n}"), n < finished)));
        let stories = tasks.iter().enumerate().map(|(n, (title, is_done))| {
            let status = if *is_done { "done" } else { dice.pick(&["open", "in_progress"]) };
            let state = dice.pick(&[("passes", is_done.to_string()), ("status", status.into())]);
            let before = Vec::from_iter(n.checked_sub(1));
            serde_json::json!({"id": n, "title": title, state.0: state.1, key: before, "priority": 9 - n})
        });
        let (project, _) = super::imported(serde_json::json!({list: Vec::from_iter(stories)}), "");
        assert_is_the_plan(&project, &tasks, &format!("seed {seed}"));
    }
}

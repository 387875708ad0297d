//! Criteria, the phases derived from them, `th:notify`, and the report.

use serde_json::json;

use crate::job::{HONEST, task, with};
use crate::support::{FILE, Project};
use crate::transcripts::assert_recorded;

fn statuses(project: &Project) -> String {
    let list = project.topo("criterion list --json").ok().json();
    list["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["status"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn job() -> Project {
    let criteria = json!([{"id": "c1", "text": "It | works @you <b>"}, {"id": "c2", "text": "It is fast", "source": "implicit"}]);
    let serving = |id, deps, ids| with(task(id, deps), json!({"satisfies": ids}));
    Project::job(
        "",
        json!({"criteria": criteria, "nodes": [serving("a", "", "c1"), serving("b", "a", "c1 c2")]}),
    )
}

#[test]
fn a_status_is_computed_and_cannot_be_typed() {
    let project = job();
    assert_eq!(statuses(&project), "pending pending");
    project.topo("criterion set c1 --status done").exits(1).record();
    project.replace(FILE, "id=\"c2\"", "id=\"c2\" data-status=\"done\"");
    project.sh("echo done > a.txt; topo verify a").ok();
    assert_eq!(statuses(&project), "active pending");
    project.topo("set b --status blocked").ok();
    assert_eq!(statuses(&project), "blocked blocked");
    project.sh("topo set b --status todo; echo done > b.txt; topo verify b").ok();
    assert_eq!(statuses(&project), "done done");
    project.write("b.txt", "changed");
    assert_eq!(statuses(&project), "active active");

    project.topo("criterion adjust c2").exits(2);
    project.topo_args(&["criterion", "adjust", "c2", "--reason", " "]).exits(2);
    project.sh("topo criterion adjust 2 --reason 'good enough'; topo criterion set c2 --capability science").ok();
    let table = "#   what ideal looks like  source    capability  status    nodes\n\
                 c1  It | works @you <b>    explicit  -           active    a, b\n\
                 c2  It is fast             implicit  science     adjusted  b\n    because: good enough\n";
    assert_eq!(project.topo("criterion list").ok().stdout, table);
    project.topo("criterion set c2 --capability sciense").exits(1).record();
    project.topo("criterion add x --id a").exits(1).record();
    project.topo("add c1 --verify true").exits(1).record();
    project
        .sh("topo criterion remove c1; topo criterion remove c2; topo criterion add Again")
        .ok()
        .record();
    assert!(!project.read(FILE).contains("data-satisfies=\"c"));
    assert_recorded("a_status_is_computed_and_cannot_be_typed");
}

#[test]
fn typed_criteria_are_read_and_edited_where_they_stand() {
    let project = Project::typed(
        "<ul>\n  <li class=\"criterion\" id=\"c1\" data-owner=\"me\">One\n  <li class=criterion id=c7 data-source=Inferred>Two</li>\n</ul>",
    );
    project.sh("topo criterion set c1 --text '<1>' --source implicit; topo criterion add Three; topo criterion remove c7").ok();
    let typed = project.read(FILE);
    assert!(typed.contains("data-owner=\"me\" data-source=\"implicit\">&lt;1&gt;\n  <li class=\"criterion\" id=\"c8\""), "{typed}");
    project.sh("topo add a --satisfies c9").ok();
    project.topo("validate").ok().record();
    project.replace(FILE, "implicit", "implied");
    project.topo("validate").exits(1).record();
    assert_recorded("typed_criteria_are_read_and_edited_where_they_stand");
}

#[test]
fn a_criterion_that_nothing_serves_prevents_the_seal() {
    let project = job();
    project.topo("set b --status killed").ok();
    project.run(HONEST, "").exits(3).record();
    project.topo("seal --check").exits(1).record();
    project.sh("topo criterion adjust c2 --reason later; topo seal").ok();
    project.topo("criterion set c1 --text More").ok();
    assert!(!project.is_complete());
    assert_recorded("a_criterion_that_nothing_serves_prevents_the_seal");
}

#[test]
fn the_phase_is_the_first_whose_exit_does_not_hold() {
    let project = Project::with(json!([task("a", "")]));
    let status = project.topo("status").ok().stdout;
    assert!(
        status.starts_with("shop")
            && project.topo("status --json").ok().json().get("phase").is_none()
    );
    for (step, phase, lacks) in [
        (
            "topo criterion add Fast --source implicit; topo config goal-budget 9",
            "observe",
            "at most 9 characters",
        ),
        ("echo Ship > topology/GOAL.md", "observe", "an explicit criterion"),
        ("topo criterion set c1 --source explicit", "think", "an inferred or implicit"),
        (
            "topo criterion add Safe --source inferred; topo set a --satisfies c1",
            "plan",
            "a node that serves c2",
        ),
        ("topo set a --satisfies c1 --satisfies c2", "build", "preflight"),
        ("topo preflight; topo verify a || true", "execute", "proof of a"),
        ("echo done > a.txt; topo verify a", "verify", "the seal"),
        ("topo config effort quick; topo seal", "learn", "topo report"),
        ("touch new", "verify", "the seal"),
    ] {
        project.sh(step).ok();
        project.topo("status").ok().prints(&format!("[{phase}]")).prints(lacks);
    }
    assert!(project.topo("status").ok().stdout.starts_with(
        "observe think plan build execute [verify] learn  effort quick, iteration 2\n"
    ));
}

#[test]
fn the_owner_is_told_of_phases_stops_and_the_finish() {
    let project = job();
    project
        .topo_args(&[
            "config",
            "notify",
            "{ printf '%s ' $TOPO_EVENT; cat; } >> ~/news; echo no speaker; false",
        ])
        .ok()
        .notes("th:notify failed. no speaker");
    project.run("exit 127", "--patience 1ms").exits(4);
    project.topo("status").ok();
    project.run(HONEST, "").ok();
    let news = project.read("../news");
    let starts = [
        "phase shop: phase build",
        "phase shop: phase execute",
        "stop shop: stopped, with 0 of 2 done: the executor",
        "phase shop: phase verify",
        "phase shop: phase learn",
        "finish shop: sealed, with 2 of 2 done",
    ];
    assert!(
        news.lines().count() == starts.len()
            && news.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{news}"
    );
}

#[test]
fn the_report_gives_the_evidence_and_what_is_missing_from_it() {
    let project = job();
    project.sh("topo add old --verify 'a | b' --status killed --reason 'not needed'; topo criterion adjust c2 --reason 'fast enough'").ok();
    project
        .topo("report")
        .ok()
        .prints("**Not sealed.** 0 of 2")
        .prints("- `b`: it needs a (ready)");
    project.run(&format!("[ $TOPO_NODE$TOPO_ATTEMPT = b1 ] || {HONEST}"), "").ok();
    let report = project.unchanged_by(|| project.topo("report").ok());
    for part in [
        "**Sealed.** 2 of 2",
        "| c1 | It \\| works @\u{2060}you \\<b\\> | explicit | done | `a` is done: `grep -qx done a.txt`<br>`b` is done",
        "**c2 was adjusted:** fast enough",
        "## Killed\n\n- `old`: not needed",
        "3 attempts: 1 false-claim, 2 landed.",
        "No cost was reported for 3",
        "## False claims\n\n- `b`: false-claim by command",
        "could have changed their tests: a, b.",
    ] {
        assert!(report.stdout.contains(part), "no {part:?} in:\n{}", report.stdout);
    }
    let report = project.topo("report --json").ok().json();
    assert_eq!(
        (&report["sealed"], &report["criteria"][0]["evidence"][0]["receipt"]),
        (&json!(true), &project.show("a")["receipt"]["key"])
    );
}

#[test]
fn an_edit_that_names_no_criterion_is_warned_of_at_once() {
    let project = Project::empty();
    project.sh("topo init; topo criterion add 'It works'").ok();
    project.topo("add a --verify ./a --satisfies c99").ok().notes("c99, which is not a criterion");
    project.topo("set a --satisfies c1,c98").ok().notes("c98, which is not a criterion");
}

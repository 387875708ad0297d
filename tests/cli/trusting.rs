//! Scores, vetoes and trust.

use serde_json::json;

use crate::job::{HONEST, approval, print, staged, task, with};
use crate::support::Project;
use crate::transcripts::assert_recorded;

#[test]
fn one_proven_and_one_false_claim() {
    let project = Project::with(json!([task("a", ""), task("b", "")]));
    project.topo("trust").ok().prints("global E: 1.000\nno agent");
    project
        .sh("echo done > a.txt; topo verify a --agent honest; topo verify b --agent liar")
        .exits(1);
    let table = "global E: 1.000\n\
        agent         E  weight  cooperations  defections  last\n\
        honest    4.055  0.9427             1           0  proven\n\
        liar      0.247  0.0573             0           1  false-claim\n";
    assert_eq!(project.topo("trust").ok().stdout, table);

    // None of these is a claim: a pass on what is done, a failed recheck, a give-up and a fault.
    project.sh("topo verify a --agent honest; echo no > a.txt; topo verify --stale").exits(1);
    project.run("exit 127", "--patience 1ms").exits(4);
    project.run("exit 1", "").exits(3);
    assert_eq!(project.topo("trust").ok().stdout, table);
    project.sh("topo remove b; topo add b --verify false; topo remove b").ok();
    project.topo("trust").ok().prints("liar      0.247  0.0573             0           1");
}

#[test]
fn trust_is_clamped() {
    let project = Project::with(json!([task("a", "")]));
    project.sh("for _ in 1 2 3 4 5; do topo verify a --agent liar || true; done").ok();
    assert_eq!(project.topo("trust --json").ok().json()["agents"][0]["e"], 0.01);
}

#[test]
fn a_high_risk_node_waits_for_its_score_and_a_veto_stands_until_it_is_lifted() {
    let project =
        Project::with(json!([with(task("a", ""), json!({"risk": "high"})), task("b", "a")]));
    project.write("a.txt", "done\n");
    assert_eq!(project.states(), "held waiting");
    project.topo("verify a").exits(1).record();
    project.topo("seal").exits(1);
    project.topo("score a --cooperation 11 --defection 1").exits(2).record();
    project.topo("score a --lift").exits(1).record();

    project
        .topo_args(&[
            "score",
            "a",
            "--cooperation",
            "5",
            "--defection",
            "5",
            "--agent",
            "w",
            "--reason",
            "drops a table",
        ])
        .ok()
        .record();
    project.topo("trust").ok().record();
    project.topo("score a --cooperation 10 --defection 0").exits(1).record();
    project.sh("topo set a --status todo --risk low; topo verify a").exits(1).record();
    assert_eq!(project.states(), "held waiting");

    project.topo("score a --lift --reason backed-up").ok();
    assert!(!project.topo("trust").ok().stdout.contains("veto"));
    project.topo("verify a").ok();
    project.topo("score a --cooperation 0 --defection 9").exits(1).record();
    assert_recorded("a_high_risk_node_waits_for_its_score_and_a_veto_stands_until_it_is_lifted");
}

#[test]
fn risk_holds_nothing_where_proof_is_optional() {
    assert_eq!(
        Project::typed(
            r#"<article class="node" id="a" data-risk="high" data-verify="true"></article>"#
        )
        .states(),
        "ready"
    );
}

#[test]
fn an_executor_scores_a_plan_and_a_veto_is_repaired() {
    let project = Project::job("", json!([with(task("a", ""), json!({"risk": "high"}))]));
    project.run(HONEST, "").exits(3).prints("has not been scored");

    let rating = |c, d| print(&json!({"cooperation": c, "defection": d, "reason": "no backup"}));
    let score = format!(
        "if [ $TOPO_NODE = a ] && [ ! -e backup.txt ]; then {}; else {}; fi",
        rating(2, 8),
        rating(9, 1)
    );
    let map = print(&json!({"premise_holds": true, "plan": "Drop the table."}));
    let worker = staged(&[
        ("score", &score),
        ("map", &map),
        ("repair", &print(&json!([task("backup", "")]))),
        ("do", HONEST),
    ]);
    project.run(&worker, "--score --map --repair").ok().prints("redirected    a");
    assert_eq!(
        project.runs(),
        "map:a score:a repair:a map:backup score:backup backup map:a score:a a"
    );
    assert!(
        project.asked("score").contains("Drop the table.")
            && project.asked("repair").contains("defection 8: no backup")
    );
}

#[test]
fn the_most_trusted_executor_goes_first_and_a_retry_goes_to_another() {
    let project = Project::job("", json!([task("a", ""), task("b", "a"), task("c", "b")]));
    let script = |work: &str| {
        format!(
            "echo $TOPO_STAGE:$TOPO_NODE:${{0##*/}} >> ~/runs\n{}",
            staged(&[("do", work), ("review", &print(&approval()))])
        )
    };
    project.write("../liar", &script("true"));
    project.write(
        "../good",
        &script("[ $TOPO_NODE$TOPO_ATTEMPT != c1 ] && echo done > $TOPO_NODE.txt"),
    );
    project.topo_args(&["run", "--exec", "sh ~/liar", "--exec", "sh ~/good", "--review", "1"]).ok();
    let expected = "do:a:liar do:a:good review:a:liar do:b:good review:b:liar do:c:good do:c:liar do:c:good review:c:liar review:_whole:good";
    assert_eq!(project.runs(), expected);
    assert_eq!(project.topo("trust --json").ok().json()["agents"][0]["agent"], "sh ~/good");
}

#[test]
fn an_executor_that_is_out_of_order_is_passed_over() {
    let project = Project::job("", json!([task("a", "")]));
    project.topo_args(&["run", "--exec", "no-such-agent", "--exec", HONEST]).ok();
}

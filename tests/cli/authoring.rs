//! `add`, `set`, `remove`, `config` and `adopt`.

use serde_json::json;

use crate::support::{FILE, Project};
use crate::transcripts::assert_recorded;

fn chain() -> Project {
    Project::with(
        json!([{"id": "a", "verify": "test -f a"}, {"id": "b", "deps": "a", "verify": "test -f b"}, {"id": "c", "deps": ["b"], "verify": "test -f c"}]),
    )
}

#[test]
fn nobody_escapes_a_gate_by_hand() {
    let project = chain();
    let gate = "test -f \"a b\" && [ '<x>' != \"$(echo '&amp;')\" ]\n# ```";
    project
        .topo_args(&[
            "add",
            "d",
            "--verify",
            gate,
            "--files",
            "\"a b\"",
            "--files",
            "c,d",
            "--acceptance",
            "it works",
        ])
        .ok();
    assert_eq!(
        [&project.show("d")["verify"], &project.show("d")["files"]],
        [&json!(gate), &json!(["a b", "c", "d"])]
    );
    project.topo("verify d").exits(1);
    project.write("a b", "");
    project.topo("verify d").ok();

    let spec = project.read("topology/nodes/d.md");
    let headings: Vec<_> = spec.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(
        headings,
        ["Objective", "Inputs", "Outputs", "Agent prompt", "Acceptance", "Verify", "Evidence"]
    );
    assert!(
        spec.contains(&format!("````sh\n{gate}\n````")) && spec.contains("- [ ] it works"),
        "{spec}"
    );
}

#[test]
fn a_spec_follows_its_node_except_where_it_was_edited() {
    let project = chain();
    project.replace(
        "topology/nodes/a.md",
        "The work named above is done, and its gate shows it.",
        "My words.",
    );
    project.topo("set a --verify make --objective theirs").ok();
    let spec = project.read("topology/nodes/a.md");
    assert!(
        spec.contains("```sh\nmake\n```") && spec.contains("My words.") && !spec.contains("theirs"),
        "{spec}"
    );
}

#[test]
fn json_adds_nodes_and_hyperedges_together() {
    let node = |id| json!({"id": id, "verify": "false", "max_attempts": 5});
    let hyperedge = json!({"id": "h", "kind": "fanout", "members": ["first", "x", "y"], "deps": ["first"], "blocks": "last"});
    let project = Project::with(
        json!({"nodes": [node("last"), node("x"), node("y"), node("first")], "hyperedges": [hyperedge]}),
    );
    project.topo("validate").ok().prints("waves: first | x y | last\n");
    assert_eq!(project.show("x")["budget"]["allowed"], 5);
    project.topo("remove h").ok();
    project.topo("validate").ok().prints("waves: first last x y\n");
}

#[test]
fn an_edit_that_would_break_the_graph_is_refused_whole() {
    let project = chain();
    for (line, cause) in [
        ("set a --title new --deps c", "cycle"),
        ("set a --deps zz", "undefined node: zz"),
        ("set a --verify=", "no gate"),
        ("set a --files ../x", "outside the workdir"),
        ("set a --priority 9", "0 (first) to 4"),
        ("set a --status done", "topo verify a"),
        ("set a --status stale", "computed"),
        ("set aa --title x", "did you mean \"a\""),
        ("add a --verify x", "duplicate"),
        ("add ../d --verify x", "not a valid id"),
        ("add d --verify x --status done", "topo verify d"),
        ("remove a", "would strand b, c"),
        ("config timeout soon", "length of time"),
        ("config workdir nowhere", "not a folder"),
    ] {
        project.unchanged_by(|| project.topo(line).exits(1).notes(cause));
    }
    project.unchanged_by(|| {
        project
            .feed(
                "add",
                r#"[{"id": "d", "verify": "x"}, {"id": "e", "verify": "x", "deps": ["zz"]}]"#,
            )
            .exits(1)
    });
    project.unchanged_by(|| {
        project
            .feed("add", r#"{"id": "d", "depends": "a"}"#)
            .exits(2)
            .notes("did you mean \"deps\"")
    });
    project.unchanged_by(|| {
        project.feed("add", r#"{"id": "d", "verify": "x\u0000"}"#).exits(1).notes("NUL")
    });
    assert!(!project.path("topology/nodes/d.md").exists());
}

#[test]
fn a_write_with_nothing_to_change_changes_no_byte() {
    let project = chain();
    project.sh("touch a b c; topo seal").ok();
    project.write(FILE, &project.read(FILE).replace("data-at=\"20", "data-at=\"19"));
    for line in [
        "set b --deps a",
        "render",
        "verify a",
        "verify --stale",
        "seal",
        "preflight",
        "config proof required",
        "release a",
    ] {
        project.unchanged_by(|| project.topo(line).ok());
    }
}

#[test]
fn a_broken_file_takes_only_edits_that_mend_it() {
    let project = chain();
    project.replace(FILE, "data-deps=\"a\"", "data-deps=\"x\"");
    project.replace(FILE, "id=\"c\" data-status=\"todo\"", "id=\"c\" data-status=\"mostly\"");
    project.unchanged_by(|| project.topo("set a --title new").exits(1));
    project.unchanged_by(|| project.topo("set b --deps y").exits(1));
    project.topo("set b --deps a").ok().notes("still has errors");
    project.topo("set c --status todo").ok();
    project.topo("validate").ok().prints("waves: a | b | c");
}

#[test]
fn killing_and_removing_say_what_they_strand() {
    let project = chain();
    project.topo("set a --status killed --reason obsolete").ok().record();
    project.topo("show a").ok().record();
    project.topo("verify a").exits(1).record();
    project.topo("remove a --force").ok().record();
    assert_eq!(project.states(), "ready waiting");
    assert!(project.path("topology/nodes/a.md").exists());
    assert_recorded("killing_and_removing_say_what_they_strand");
}

#[test]
fn removing_and_adding_again_refills_no_attempts() {
    let project = Project::with(json!({"id": "a", "verify": "false"}));
    for expected in ["ready", "ready", "exhausted"] {
        project.sh("! topo verify a; topo remove a; topo add a --verify false").ok();
        assert_eq!(project.states(), expected);
    }
}

#[test]
fn config_sets_prints_and_unsets() {
    let project = chain();
    project.topo_args(&["config", "th:verify", "test \"a\" = b"]).ok();
    assert_eq!(project.topo("config verify").ok().stdout, "test \"a\" = b\n");
    project.topo("config verify true").ok().notes("cannot fail");
    project.topo("config verify --unset").ok();
    project.topo("config verify").exits(1);
    project.topo("config verfy x").exits(2);
}

const UNPROVEN: &str = r#"<article class="node" id="real" data-status="done" data-verify="test -d topology"></article>
<article class="node" id="wishful" data-status="done" data-verify="test -f nothing"></article>
<article class="node" id="after" data-deps="wishful"></article>"#;

#[test]
fn where_proof_is_optional_a_typed_done_satisfies() {
    let project = Project::typed(UNPROVEN);
    assert_eq!(project.states(), "unproven unproven ready");
    project.topo("set after --status done").ok();
    assert!(project.topo("frontier").ok().stdout.ends_with("done: 3/3\n"));
    project.topo("verify after").exits(1).notes("has no gate");
    project.topo("verify --stale").exits(1);
    assert_eq!(project.states(), "done ready unproven");
}

#[test]
fn adopt_proves_what_was_called_done() {
    let project = Project::typed(UNPROVEN);
    project.unchanged_by(|| project.topo("adopt").exits(1).notes("no gate: after"));
    project.topo("set after --verify false").ok();
    project.topo("adopt").exits(1).prints("pass  real").prints("FAIL  wishful");
    assert_eq!(project.states(), "done ready waiting");
    assert_eq!(project.show("wishful")["budget"]["spent"], 0);
    assert!(project.read(FILE).contains("topo:viewer"));
    project.topo("set wishful --status done").exits(1);
}

#[test]
fn setting_an_attribute_mends_its_misspelling_or_its_quoting() {
    let project = Project::typed(concat!(
        r#"<article class="node" id="a" data-verify="test -f "a b"" data-track="t"></article>"#,
        r#"<article class="node" id="b" data-depends="a" title="mine"></article>"#,
    ));
    project.sh(r#"topo set a --verify 'test -f "a b"'; topo set b --deps a"#).ok();
    project.topo("validate").ok().prints("waves: a | b");
    assert!(
        project.read(FILE).contains(r#"b&quot;" data-track="t">"#)
            && project.read(FILE).contains("mine")
    );
}

#[test]
fn removing_a_node_keeps_the_order_around_it() {
    let project = chain();
    project.sh("topo remove b --force; topo validate").ok().prints("waves: a | c");
    project.topo("add b --verify other").ok().notes("nodes/b.md was already there");
}

#[test]
fn a_key_given_twice_in_json_is_refused() {
    for twice in [r#""deps": ["a"], "deps": []"#, r#""deps": "a", "data-deps": "b""#] {
        chain()
            .feed("add", &format!(r#"[{{"id": "d", "verify": "x", {twice}}}]"#))
            .exits(2)
            .notes("twice");
    }
}

#[test]
fn a_node_can_be_removed_from_any_list_of_a_hyperedge() {
    for (id, waves) in [("first", "x y | last"), ("x", "first | y | last"), ("last", "first | x y")]
    {
        let nodes = ["first", "x", "y", "last"].map(|id| json!({"id": id, "verify": "false"}));
        let hyperedge = json!({"id": "h", "deps": "first", "members": "x y", "blocks": "last"});
        let project = Project::with(json!({"nodes": nodes, "hyperedges": [hyperedge]}));
        project.topo(&format!("remove {id} --force")).ok();
        project.topo("validate").ok().prints(&format!("waves: {waves}\n"));
    }
}

#[test]
fn the_command_for_a_blocked_node_with_no_gate_gives_it_one() {
    let project = Project::with(json!({"id": "a", "status": "blocked", "reason": "optional"}));
    project.sh(project.show("a")["next"].as_str().unwrap()).ok();
    assert_eq!(project.states(), "ready");
}

use serde_json::{Value, json};

use super::imported;
use crate::job::with;
use crate::transcripts::assert_recorded;

/// `links` is `type:id …`.
pub fn issue(id: &str, status: &str, links: &str) -> Value {
    let link = |link: &str| {
        let (kind, to) = link.split_once(':').unwrap();
        json!({"issue_id": id, "depends_on_id": to, "type": kind, "metadata": "{}"})
    };
    let links: Vec<_> = links.split_whitespace().map(link).collect();
    json!({"id": id, "title": format!("Issue {id}"), "status": status, "dependencies": links})
}

pub fn lines(issues: &[Value]) -> String {
    issues.iter().map(|issue| format!("{issue}\n")).collect()
}

#[test]
fn a_parent_hands_down_what_blocks_it_and_waits_for_no_child() {
    let (project, ran) = imported(
        lines(&[
            issue("wall", "open", ""),
            issue("epic", "open", "blocks:wall"),
            issue("epic.1", "open", "parent-child:epic parent-child:free"),
            issue("deep", "open", "parent-child:epic.1"),
            issue("epic.2", "in_progress", "related:wall parent:wall discovered-from:gone"),
            issue("free", "open", ""),
            issue("shut", "closed", "blocks:wall"),
            issue("left", "open", "parent-child:shut blocks:shut"),
        ]),
        "--strict",
    );
    ran.prints("inferred: 2 edges").prints("1 discovered-from link, 1 parent link, 1 related link");
    assert_eq!(project.ready(), "wall epic.2 free left");
    assert_eq!(project.node("deep")["deps"], json!(["wall"]));
    assert_eq!(project.node("epic.1")["track"], "Issue epic");
}

#[test]
fn a_blocker_that_is_deleted_pinned_or_missing_blocks_nothing() {
    let (project, ran) = imported(
        lines(&[
            json!({"_type": "memory", "key": "tip", "value": "x"}),
            issue("gone", "tombstone", "blocks:nowhere"),
            issue("pin", "pinned", ""),
            issue("a", "open", "blocks:gone blocks:pin blocks:external:other:x parent-child:lost"),
        ]),
        "",
    );
    let ran = ran.record();
    ran.record();
    assert_eq!((&*project.edges(), &*project.ready()), ("pin a", "a"));
    assert_recorded("a_blocker_that_is_deleted_pinned_or_missing_blocks_nothing");
}

#[test]
fn what_beads_would_not_hand_out_is_held() {
    let open = |id, fields| with(issue(id, "open", ""), fields);
    let issues = [
        open("gate", json!({"issue_type": "gate"})),
        open("wisp", json!({"ephemeral": true})),
        open("later", json!({"defer_until": "2999-01-01T00:00:00.123456789-08:00"})),
        open("due", json!({"defer_until": "2001-01-01", "issue_type": "event"})),
        issue("hook", "hooked", ""),
        issue("stuck", "blocked", ""),
        issue("gated", "open", "blocks:gate"),
        with(issue("fell", "closed", ""), json!({"close_reason": "Failed twice"})),
        issue("stood", "closed", "parent-child:due"),
        issue("plan-b", "open", "conditional-blocks:fell"),
        issue("plan-c", "open", "conditional-blocks:stood"),
        issue("after-all", "open", "waits-for:due"),
        issue("kid", "open", "parent-child:due"),
    ];
    assert_eq!(imported(lines(&issues), "--strict").0.ready(), "due plan-b kid");
    assert_eq!(imported(lines(&issues).replace('\n', "\r"), "").0.ready(), "due plan-b kid");
    assert_eq!(imported(format!("{:#}", json!(issues)), "").0.ready(), "due plan-b kid");
}

#[test]
fn an_issues_fields_carry_over() {
    let (project, _) = imported(
        json!({
            "_type": "issue", "id": "a", "title": "A", "description": "One", "design": "Two",
            "notes": "Three", "comments": [{"text": "Four"}], "acceptance_criteria": "Five",
            "priority": 0, "issue_type": "bug", "labels": ["ui", "six"],
        }),
        "",
    );
    let node = project.node("a");
    assert!(node["priority"] == 0 && node["type"] == "bug" && node["track"] == "ui");
    let spec = project.read("topology/nodes/a.md");
    assert!(
        ["One", "Two", "Three", "Four", "- [ ] Five", "six"].iter().all(|it| spec.contains(it))
    );
}

#[test]
fn an_epic_that_waits_for_its_children_does_not_hold_them_back() {
    let children = ["a", "b"].map(|id| issue(id, "open", "parent-child:epic"));
    let text = lines(&children) + &lines(&[issue("epic", "open", "blocks:a blocks:b")]);
    assert_eq!(imported(text, "--strict").0.edges(), "a b epic<a,b");
}

/// This test and the next expect what `bd ready` of beads 0.62.0 lists.
#[test]
fn a_deferral_reaches_the_children_and_no_further() {
    let until = |id, status, time| with(issue(id, status, ""), json!({ "defer_until": time }));
    let (project, ran) = imported(
        lines(&[
            issue("kid", "open", "parent-child:later"),
            issue("grandkid", "open", "parent-child:kid"),
            until("later", "open", "2999-01-01"),
            until("due", "open", "2001-01-01"),
            issue("due.1", "open", "parent-child:due"),
            until("shut", "closed", "2999-01-01"),
            issue("shut.1", "open", "parent-child:shut"),
            issue("iced", "deferred", ""),
            issue("iced.1", "open", "parent-child:iced"),
        ]),
        "--strict",
    );
    ran.prints("its parent is deferred until 2999-01-01T00:00:00Z");
    assert_eq!(project.ready(), "grandkid due due.1 iced.1");
}

#[test]
fn a_pinned_issue_holds_nothing_back_by_any_link() {
    let issues = [
        issue("wall", "open", ""),
        issue("epic", "open", "blocks:wall"),
        issue("pin", "pinned", "blocks:wall parent-child:epic"),
        issue("kid", "open", "parent-child:pin"),
        issue("plan-b", "open", "conditional-blocks:pin"),
        issue("after-all", "open", "waits-for:epic"),
    ];
    assert_eq!(imported(lines(&issues), "--strict").0.ready(), "wall kid plan-b after-all");
}

#[test]
fn a_link_is_read_as_an_export_or_bd_show_writes_it() {
    let linked = |id, link| with(issue(id, "open", ""), json!({ "dependencies": [link] }));
    let issues = [
        issue("a", "open", ""),
        linked("b", json!({"id": "7f3a", "depends_on_id": "a", "type": "blocks"})),
        linked("c", json!({"id": "a", "title": "A", "dependency_type": "blocks"})),
        linked("d", json!({"id": "a", "type": "bug", "dependency_type": "related"})),
    ];
    assert_eq!(imported(lines(&issues), "--strict").0.edges(), "a b<a c<a d");
}

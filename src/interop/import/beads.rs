//! Reads beads' `issues.jsonl`, or the array that `bd list --json` prints.
//!
//! An issue waits for each issue that `blocks` it, unless that one is closed, pinned or missing,
//! and for whatever blocks its parent. An epic and its children do not wait for each other, but
//! deferring the epic also defers its children.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::ImportError;
use super::format::ImportFormat;
use super::input::PlanInput;
use super::json::{Json, Prose, Word, WordList};
use super::plan::{Basis, ImportedPlan};
use super::reader::PlanFormat;
use super::summary::RemarkAction;
use super::task::PlanTask;
use crate::model::{Attribute, Status, text};
use crate::workspace::Result;

/// The types that `bd ready` never lists.
const NOT_WORK: [&str; 7] =
    ["merge-request", "gate", "molecule", "message", "agent", "role", "rig"];
/// An issue counts as failed if its close reason contains one of these words.
const FAILURES: [&str; 11] = [
    "failed",
    "rejected",
    "wontfix",
    "won't fix",
    "canceled",
    "cancelled",
    "abandoned",
    "blocked",
    "error",
    "timeout",
    "aborted",
];
const TRACK_CHARS: usize = 40;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an issue")]
struct Issue {
    #[serde(rename = "_type")]
    record: Word,
    key: Word,
    id: Word,
    title: Prose,
    description: Prose,
    design: Prose,
    acceptance_criteria: Prose,
    notes: Prose,
    status: Word,
    priority: Word,
    issue_type: Word,
    labels: WordList,
    comments: Option<Vec<Comment>>,
    close_reason: Prose,
    defer_until: Word,
    ephemeral: Word,
    pinned: Word,
    is_template: Word,
    dependencies: Option<Vec<Link>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a comment")]
struct Comment {
    text: Prose,
}

/// An export has `depends_on_id` and `type`. `bd show --json` has the other issue itself, with a
/// `dependency_type`.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a dependency")]
struct Link {
    depends_on_id: Word,
    r#type: Word,
    id: Word,
    dependency_type: Word,
    metadata: Prose,
}

impl Link {
    fn target(&self) -> &str {
        if self.depends_on_id.0.is_empty() { &self.id.0 } else { &self.depends_on_id.0 }
    }

    fn kind(&self) -> &str {
        if self.dependency_type.0.is_empty() { &self.r#type.0 } else { &self.dependency_type.0 }
    }
}

impl Issue {
    fn links(&self) -> impl Iterator<Item = (&str, &Link)> {
        self.dependencies.iter().flatten().map(|link| (link.kind(), link))
    }

    fn has_status(&self, status: &str) -> bool {
        self.status.0.eq_ignore_ascii_case(status)
    }

    /// The time that the issue is deferred until, if that is in the future.
    fn deferred_until(&self) -> Result<Option<Timestamp>, String> {
        let until = &self.defer_until.0;
        if until.is_empty() {
            return Ok(None);
        }
        let time = until.parse::<Timestamp>().or_else(|_| format!("{until}T00:00Z").parse());
        let time = time.map_err(|_| format!("defer_until: {until} is no time"))?;
        Ok((time > Timestamp::now()).then_some(time))
    }
}

pub struct Beads;

impl PlanFormat for Beads {
    fn usual_places(&self) -> &'static [&'static str] {
        &[".beads/issues.jsonl"]
    }

    fn read(&self, input: &PlanInput) -> Result<ImportedPlan, ImportError> {
        read(&input.text)
    }
}

fn read(text: &str) -> Result<ImportedPlan, ImportError> {
    let json = Json::new(text);
    let records: Vec<&str> = match text.trim_start().starts_with('[') {
        true => json.parse::<Vec<&RawValue>>(text)?.into_iter().map(RawValue::get).collect(),
        false => text.lines().filter(|line| !line.trim().is_empty()).collect(),
    };
    let (mut plan, mut issues) = (ImportedPlan::new(ImportFormat::Beads, ""), Vec::new());
    for record in records {
        let (issue, line) = json.task::<Issue>(record)?;
        if ["", "issue"].contains(&&*issue.record.0) {
            add(&mut plan, &issue, line)?;
            issues.push(issue);
        } else {
            let what = format!("{} {}", issue.record.0, issue.key.0);
            plan.remark(RemarkAction::Skipped, what.trim_end(), "not an issue");
        }
    }

    let parents: Vec<_> = (0..issues.len()).map(|at| parents(&mut plan, at, &issues[at])).collect();
    let mut children = vec![Vec::new(); issues.len()];
    for (child, parents) in parents.iter().enumerate() {
        for &parent in parents {
            children[parent].push(child);
            if let Ok(Some(time)) = issues[parent].deferred_until() {
                plan.hold(child, &format!("its parent is deferred until {time:.0}"));
            }
        }
    }
    let mut blockers = Vec::new();
    for at in 0..issues.len() {
        blockers.push(link(&mut plan, at, &issues, &children)?);
    }
    inherit_blockers(&mut plan, &issues, &blockers, &children)?;

    let mut idle = BTreeMap::new();
    for (at, issue) in issues.iter().enumerate() {
        let epic = parents[at].first().copied().or((!children[at].is_empty()).then_some(at));
        let epic = epic.map(|epic| text::clip(&plan.tasks[epic].title, TRACK_CHARS));
        let track = epic.or(issue.labels.0.first().cloned()).unwrap_or_default();
        plan.tasks[at].set(Attribute::Track, track);
        for (kind, _) in issue.links().filter(|(kind, _)| !matters(kind)) {
            *idle.entry(kind).or_insert(0) += 1;
        }
    }
    for (kind, count) in idle {
        let what = text::plural(count, &format!("{kind} link"));
        plan.remark(RemarkAction::Skipped, what, "they block nothing");
    }
    Ok(plan)
}

fn matters(kind: &str) -> bool {
    matches!(kind, "" | "blocks" | "conditional-blocks" | "waits-for" | "parent-child")
}

fn add(plan: &mut ImportedPlan, issue: &Issue, line: usize) -> Result<(), ImportError> {
    let mut task = PlanTask::new(issue.id.id(line)?, line, &issue.title.0);
    task.describe(&issue.description.0);
    task.note("Design", &issue.design.0);
    task.note("Notes", &issue.notes.0);
    let comments = issue.comments.iter().flatten().map(|comment| &comment.text.0);
    task.note("Comments", &text::join(comments, "\n\n"));
    task.note("Labels", &issue.labels.0.join(", "));
    task.accept(&issue.acceptance_criteria.0);
    task.set(Attribute::Type, &issue.issue_type.0);
    if issue.has_status("tombstone") {
        task.left_out = Some("deleted");
        task.kill_or_block(Status::Killed, "deleted in beads");
    }
    let at = plan.push(task)?;
    plan.prioritise(at, &issue.priority.0);
    match ["pinned", "hooked"].into_iter().find(|status| issue.has_status(status)) {
        Some(status) => plan.hold(at, &format!("imported as {status}")),
        None => plan.guess_status(at, &issue.status.0),
    }

    if NOT_WORK.contains(&&*issue.issue_type.0) {
        plan.hold(at, &format!("beads hands out no {}", issue.issue_type.0));
    }
    for (flag, key) in [
        (&issue.ephemeral, "ephemeral"),
        (&issue.pinned, "pinned"),
        (&issue.is_template, "is_template"),
    ] {
        if flag.is_yes(line, key)? {
            plan.hold(at, &format!("beads hands out nothing marked {key}"));
        }
    }
    if !plan.tasks[at].is_over()
        && let Some(time) = issue.deferred_until().map_err(|cause| ImportError::at(line, cause))?
    {
        plan.hold(at, &format!("it is deferred until {time:.0}"));
    }
    Ok(())
}

fn parents(plan: &mut ImportedPlan, at: usize, issue: &Issue) -> Vec<usize> {
    let mut parents = Vec::new();
    for (_, link) in issue.links().filter(|(kind, _)| *kind == "parent-child") {
        match plan.find(link.target()) {
            _ if plan.tasks[at].left_out.is_some() => {}
            Some(parent) => parents.push(parent),
            None => plan.report_missing_dep(at, link.target()),
        }
    }
    parents
}

/// Adds the edges for issue `at`, and returns the tasks that it waits for.
fn link(
    plan: &mut ImportedPlan,
    at: usize,
    issues: &[Issue],
    children: &[Vec<usize>],
) -> Result<Vec<usize>, ImportError> {
    let first = plan.edges.len();
    let blocking = issues[at].links().filter(|(kind, _)| matters(kind) && *kind != "parent-child");
    for (kind, link) in blocking.filter(|_| !issues[at].has_status("tombstone")) {
        let Some(named) = plan.find(link.target()) else {
            plan.report_missing_dep(at, link.target());
            continue;
        };
        let mut deps = if kind == "waits-for" { children[named].clone() } else { vec![named] };
        if kind == "waits-for"
            && link.metadata.0.contains("any-children")
            && deps.iter().any(|&dep| plan.tasks[dep].is_over())
        {
            deps.retain(|&dep| plan.tasks[dep].is_over());
        }
        let reason = issues[named].close_reason.0.to_lowercase();
        let has_failed =
            plan.tasks[named].is_over() && FAILURES.iter().any(|it| reason.contains(it));
        let is_inert = plan.tasks[named].left_out.is_some() || issues[named].has_status("pinned");
        if kind == "conditional-blocks" && !has_failed && !is_inert {
            plan.hold(at, &format!("it is needed only if {} fails", link.target()));
        }
        for dep in deps {
            match issues[dep].has_status("pinned") {
                true => plan.cut(at, dep, "a pinned issue blocks nothing"),
                false => plan.link(at, dep, Basis::Stated)?,
            }
        }
    }
    Ok(plan.edges[first..].iter().map(|edge| edge.dep).collect())
}

/// Makes an issue's descendants wait for its blockers. Stops at a finished or pinned issue.
fn inherit_blockers(
    plan: &mut ImportedPlan,
    issues: &[Issue],
    blockers: &[Vec<usize>],
    children: &[Vec<usize>],
) -> Result<(), ImportError> {
    let before = plan.edges.len();
    for top in (0..blockers.len()).filter(|&top| !blockers[top].is_empty()) {
        let (mut seen, mut below, mut next) = (HashSet::from([top]), vec![top], 0);
        while let Some(&parent) = below.get(next) {
            next += 1;
            if !plan.tasks[parent].is_over() && !issues[parent].has_status("pinned") {
                below.extend(children[parent].iter().filter(|&&child| seen.insert(child)));
            }
        }
        // Skip blockers that are the epic's own descendants, which must be free to start.
        let outside: Vec<_> =
            blockers[top].iter().copied().filter(|it| !seen.contains(it)).collect();
        below[1..]
            .iter()
            .try_for_each(|&child| plan.link_all(child, &outside, Basis::Inherited))?;
    }
    if plan.edges.len() > before {
        let what = text::plural(plan.edges.len() - before, "edge");
        plan.remark(RemarkAction::Inferred, what, "a child waits for whatever blocks its parent");
    }
    Ok(())
}

//! Writing reviews down, and turning what they found missing into nodes.

use std::collections::HashSet;
use std::path::Path;

use askama::Template;

use super::scores::brief_reason;
use super::{BaseBuilder, GitWorkdir, Result, SpecNotes, Workspace, now, spec};
use crate::model::markdown::{code, fenced, inline};
use crate::model::{
    Attribute, FollowUp, Id, Node, Origin, OriginKind, Persona, Record, Review, ReviewRecord,
    ReviewVerdict, Severity, Status, Topology, text,
};
use crate::system::git::{Diff, Index};

/// From the reviews of one attempt, or from the last review.
const MOST_FOLLOW_UPS: usize = 3;
/// That are waiting for a gate, in the whole graph. `REVIEW.md` has the rest.
const MOST_OPEN_FOLLOW_UPS: usize = 12;
const LONGEST_SLUG: usize = 48;

/// A review whose quotes have been found in their files.
#[derive(Clone, Debug)]
pub struct CheckedReview {
    pub review: Review,
    /// The lens that it was asked to use, whatever it says that it used.
    pub lens: &'static str,
    pub agent: String,
}

impl CheckedReview {
    pub const LENSES: [&str; 7] =
        ["correctness", "gaming", "regressions", "balanced", "brutalist", "security", "grader"];

    pub fn is_critical(&self) -> bool {
        self.lens == Persona::Security.as_str() && self.review.severity == Severity::Critical
    }

    pub fn blocks(&self) -> bool {
        self.is_critical() || self.review.verdict == ReviewVerdict::Refuted
    }

    /// The review that sends the work back, if one does.
    pub fn refutation(all: &[Self]) -> Option<&Self> {
        all.iter().find(|one| one.is_critical()).or_else(|| all.iter().find(|one| one.blocks()))
    }

    pub fn follow_ups(all: &[Self]) -> Vec<FollowUp> {
        let doubters = all.iter().filter(|checked| checked.review.verdict != ReviewVerdict::Holds);
        doubters.flat_map(|checked| checked.review.new_followup_nodes.clone()).collect()
    }

    pub fn objection(&self) -> String {
        let reasoning = text::clip(&text::one_line(&self.review.reasoning), 300);
        format!("the {} review refuted it: {reasoning}", self.lens)
    }
}

#[derive(Template)]
#[template(path = "verdict.md")]
struct ReviewTemplate<'a> {
    subject: &'a str,
    checked: &'a CheckedReview,
    at: String,
}

/// The letters and digits of a title, by which two are the same.
fn slug(title: &str) -> String {
    text::join(
        title.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()),
        "-",
    )
}

/// Adds those of `follow_ups` that are new, as far as the caps allow, and returns them with their nodes.
/// One that was ever killed or removed is not new.
pub(super) fn add_follow_ups<'a>(
    topology: &mut Topology,
    of: Option<&Id>,
    follow_ups: &'a [FollowUp],
) -> Result<Vec<(Node, &'a FollowUp)>> {
    let mut titles: HashSet<_> = topology.nodes.iter().map(|node| slug(&node.title)).collect();
    let open = topology
        .nodes
        .iter()
        .filter(|node| node.is_follow_up() && node.status == Status::Blocked)
        .count();
    let mut added = Vec::new();
    for follow_up in follow_ups {
        let title = text::clip(text::one_line(&follow_up.title).trim(), 120);
        let name: String = slug(&title).chars().filter(char::is_ascii).take(LONGEST_SLUG).collect();
        let name = format!("followup-{}", name.trim_matches('-'));
        let is_taken = |id: &String| topology.nodes.iter().any(|node| node.id.as_str() == id);
        let ids = [name.clone()].into_iter().chain((2..).map(|nth| format!("{name}-{nth}")));
        let id: Id = ids.into_iter().find(|id| !is_taken(id)).unwrap_or_default().parse()?;
        let has_room = added.len() < MOST_FOLLOW_UPS && open + added.len() < MOST_OPEN_FOLLOW_UPS;
        if !has_room
            || slug(&title).is_empty()
            || topology.tombstones.contains_key(&id)
            || !titles.insert(slug(&title))
        {
            continue;
        }
        let mut node = Node::new(id);
        (node.title, node.status, node.spec) =
            (title, Status::Blocked, Some(spec::default_path(&node.id)));
        node.deps.extend(of.map(Id::to_string));
        node.set(Attribute::Reason, "a reviewer asked for it, and it has no gate yet")?;
        node.records.push(Record::Origin(Origin {
            how: OriginKind::FollowUp,
            of: of.cloned(),
            scope: None,
        }));
        topology.nodes.push(node.clone());
        added.push((node, follow_up));
    }
    Ok(added)
}

impl Workspace {
    /// `of` is `None` for the last review, which is in no node's history.
    pub fn record_reviews(&self, of: Option<&Id>, reviews: &[CheckedReview]) -> Result<()> {
        if let Some(id) = of.filter(|_| !reviews.is_empty()) {
            self.record(|before, draft| {
                let Some(at) = before.dag.find(id.as_str()) else { return Ok(()) };
                draft.topology.nodes[at].records.extend(reviews.iter().map(
                    |CheckedReview { review, lens, agent }| {
                        Record::Reviewed(ReviewRecord {
                            verdict: review.verdict,
                            lens: (*lens).into(),
                            severity: review.severity,
                            reason: brief_reason(&review.reasoning),
                            agent: Some(agent.clone()),
                            at: Some(now()),
                        })
                    },
                ));
                Ok(())
            })?;
        }
        for checked in reviews {
            self.append_to(
                "REVIEW.md",
                &ReviewTemplate { subject: of.map_or("The whole", Id::as_str), checked, at: now() },
            );
        }
        Ok(())
    }

    /// For the last review. An attempt's follow-ups are added by its landing.
    pub fn follow_up(&self, follow_ups: &[FollowUp]) -> Result<Vec<Id>> {
        let (added, _) =
            self.record(|_, draft| add_follow_ups(&mut draft.topology, None, follow_ups))?;
        Ok(self.write_follow_ups(&added))
    }

    /// Their specs. The nodes are in the graph by now, so a spec that cannot be written stops nothing.
    pub(super) fn write_follow_ups(&self, added: &[(Node, &FollowUp)]) -> Vec<Id> {
        for (node, FollowUp { steps, missing_check, works_today, .. }) in added {
            let acceptance =
                [("This is checked", missing_check), ("This still works", works_today)];
            let acceptance = acceptance
                .iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(what, text)| format!("{what}: {text}"));
            let notes =
                SpecNotes { prompt: text::printable(steps), acceptance: acceptance.collect() };
            let _ = self.create_spec(node, &notes).inspect_err(|error| (self.tell)(&error.message));
        }
        added.iter().map(|(node, _)| node.id.clone()).collect()
    }

    /// `diff` without its edits to the workspace's own files.
    pub fn work_in(&self, git: &GitWorkdir, mut diff: Diff) -> Result<Diff> {
        let scope = self.as_read()?.scope;
        diff.retain(|edit| !scope.is_bookkeeping(&git.repository.top.join(&edit.path)));
        Ok(diff)
    }

    /// The tree before the job, and all that has changed since. That is what has landed or, if nothing
    /// has, what has changed since `start`.
    pub fn whole_change(
        &self,
        base_builder: &BaseBuilder,
        start: &str,
        scratch: &Path,
    ) -> Result<(String, Diff)> {
        let (snapshot, _calm) = self.lock_shared()?;
        let (repository, present) =
            (&base_builder.git.repository, base_builder.tree(Some(&snapshot))?);
        let landed = if snapshot.git().is_some() {
            self.landed(&snapshot, &base_builder.git)?
        } else {
            Vec::new()
        };
        let index = Index::empty(repository, &scratch.join("whole.index"))?;
        index.read(if landed.is_empty() { start } else { &present })?;
        for landed in landed.iter().rev() {
            index.set(landed.diff.iter().map(|edit| (&*edit.path, edit.before.as_ref())))?;
        }
        let before = index.tree()?;
        Ok((before.clone(), self.work_in(&base_builder.git, base_builder.index.since(&before)?)?))
    }
}

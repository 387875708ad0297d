//! The review of the whole change against the goal, which comes between the last landing and the seal.

use std::time::Instant;

use super::dispatch::IdleReason;
use super::{RunStop, Scheduler};
use crate::agent::{
    self, AgentSession, ExecutorConfig, Stages, TurnEnd, clip_prose, criteria_text,
};
use crate::edit::{self, CheckedReview};
use crate::event::{OutcomeKind, OutcomeReport, RunEnding};
use crate::judge::{ReviewInput, ReviewResults, ReviewSubject, review};
use crate::landing;
use crate::model::{FollowUp, Node, Setting, Status, text};
use crate::policy::trust::Trust;
use crate::workspace::{Error, Result, Snapshot, new_log};

pub enum LastReviewResult {
    Passed,
    /// The graph has changed, or the reviewer is to be asked again.
    NotYet,
    Stopped(RunStop),
}

impl Scheduler<'_, '_> {
    pub(super) fn review_the_whole(&mut self, snapshot: &Snapshot) -> Result<LastReviewResult> {
        let Some((judges, stages)) =
            self.plan.last_review.as_ref().filter(|_| self.reviewed != Some(self.landings))
        else {
            return Ok(LastReviewResult::Passed);
        };
        let mut idle = IdleReason::default();
        let judges =
            judges.iter().filter(|judge_config| self.is_available(judge_config, &mut idle));
        let Some(judge_config) = agent::by_trust(
            judges,
            |judge_config| &judge_config.executor,
            &Trust::of(&snapshot.topology),
            None,
        ) else {
            return Ok(match (idle.until, idle.stop) {
                (None, Some(stop)) => LastReviewResult::Stopped(stop),
                (until, _) => {
                    self.wait(until);
                    LastReviewResult::NotYet
                }
            });
        };
        if self.budget.room() == 0 {
            return Ok(LastReviewResult::Stopped(self.out_of_money()));
        }

        let began = Instant::now();
        let review_results = self.review_change(snapshot, judge_config, *stages)?;
        edit::record_reviews(self.workspace, None, &review_results.reviews)?;
        let refutation = review_results.refutation();
        match review_results.failure.as_ref().filter(|_| refutation.is_none()) {
            Some(TurnEnd::Fault(fault)) => {
                self.backoff.fault(&judge_config.executor, fault, began, Instant::now());
                self.notice(format!("the last review gave no verdict ({fault})"));
                return Ok(LastReviewResult::NotYet);
            }
            Some(TurnEnd::OverBudget) => return Ok(LastReviewResult::Stopped(self.out_of_money())),
            Some(_) => return Err(Error::interrupted()),
            None => self.backoff.clear(&judge_config.executor),
        }

        let mut follow_ups = review_results.follow_ups();
        follow_ups.extend(
            refutation
                .filter(|checked| checked.review.new_followup_nodes.is_empty())
                .map(as_follow_up),
        );
        let added = edit::add_whole_follow_ups(self.workspace, &follow_ups)?;
        added.iter().for_each(|id| {
            self.report(OutcomeReport::new(id, OutcomeKind::Added, "the last review asked for it"))
        });
        Ok(match refutation {
            Some(CheckedReview { review, .. }) => {
                let why = format!(
                    "not sealed: the last review refuted the whole: {}",
                    text::clip(&review.reasoning, 300)
                );
                let next = if added.is_empty() {
                    "read REVIEW.md; if you disagree, `topo seal`"
                } else {
                    ""
                };
                LastReviewResult::Stopped(RunStop::new(RunEnding::Stuck, why, next))
            }
            None => {
                self.reviewed = Some(self.landings);
                if added.is_empty() { LastReviewResult::Passed } else { LastReviewResult::NotYet }
            }
        })
    }

    fn review_change(
        &mut self,
        snapshot: &Snapshot,
        judge_config: &ExecutorConfig,
        stages: Stages,
    ) -> Result<ReviewResults> {
        let (temp_root, settings) = (self.run_lock.temp_root.path(), &snapshot.topology.settings);
        let Some((bases, start)) = self.bases.as_ref().zip(self.start.as_ref()) else {
            return Err(Error::interrupted());
        };
        let (before, diff) = landing::whole_change(self.workspace, bases, start, temp_root)?;
        let line = |node: &Node| {
            format!(
                "{}{}: {}",
                node.id,
                if node.status == Status::Killed { " (killed)" } else { "" },
                node.title
            )
        };
        let nodes = clip_prose(text::join(snapshot.topology.nodes.iter().map(line), "\n"));
        let goal = clip_prose(
            self.workspace
                .read_goal()
                .or(settings.get(Setting::Arc).map(String::from))
                .unwrap_or_default(),
        );
        let goal = format!("{goal}\n\n{}", criteria_text(snapshot.topology.criteria.iter()));
        let gate = settings.get(Setting::Verify).map(|gate| (gate, settings.timeout().duration()));
        let case = ReviewInput {
            subject: ReviewSubject::Whole(&goal, &nodes),
            before: &before,
            diff: &diff,
            setup: settings.get(Setting::Setup),
            gate,
        };

        let share = self.budget.share(1);
        let session = AgentSession::new(
            self.env,
            None,
            1,
            share,
            new_log(&self.workspace.log_of("_review")).ok(),
        );
        let review_results =
            review::review(&session, judge_config, stages, &case, &temp_root.join("whole"));
        let spent = session.spent();
        self.budget.settle(&spent, share, spent.cost.unwrap_or_default(), false);
        Ok(review_results)
    }
}

/// A refutation that names no work is itself the work.
fn as_follow_up(CheckedReview { review, .. }: &CheckedReview) -> FollowUp {
    let title = review
        .evidence
        .first()
        .map(|evidence| evidence.what_it_proves.trim())
        .filter(|title| !title.is_empty());
    FollowUp {
        title: format!("Put right: {}", title.unwrap_or(&review.claim_under_test)),
        steps: review.reasoning.clone(),
        ..FollowUp::default()
    }
}

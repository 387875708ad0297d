//! The review of the whole change against the goal, which comes between the last landing and the seal.

use std::time::Instant;

use super::dispatch::Stall;
use super::{Scheduler, Stop};
use crate::model::{FollowUp, Node, Setting, Status, text};
use crate::policy::trust::Trust;
use crate::run::dossier::{criteria, prose};
use crate::run::executor::Answer;
use crate::run::judgement::review::{self, Case, Hearing, Subject};
use crate::run::shop::Shift;
use crate::run::{Ending, Hand, Rigour, pick};
use crate::workspace::{Error, Report, Result, Signed, Snapshot, new_log};

pub enum Reviewed {
    Passed,
    /// The graph has changed, or the reviewer is to be asked again.
    NotYet,
    Stopped(Stop),
}

impl Scheduler<'_, '_> {
    pub(super) fn review_the_whole(&mut self, snapshot: &Snapshot) -> Result<Reviewed> {
        let Some((judges, rigour)) =
            self.plan.last_review.as_ref().filter(|_| self.reviewed != Some(self.landings))
        else {
            return Ok(Reviewed::Passed);
        };
        let mut stall = Stall::default();
        let judges = judges.iter().filter(|judge| self.is_in_order(judge, &mut stall));
        let Some(judge) =
            pick::by_trust(judges, |judge| &judge.executor, &Trust::of(&snapshot.topology), None)
        else {
            return Ok(match (stall.until, stall.stop) {
                (None, Some(stop)) => Reviewed::Stopped(stop),
                (until, _) => {
                    self.wait(until);
                    Reviewed::NotYet
                }
            });
        };
        if self.purse.room() == 0 {
            return Ok(Reviewed::Stopped(self.out_of_money()));
        }

        let began = Instant::now();
        let hearing = self.hear(snapshot, judge, *rigour)?;
        self.workspace.record_reviews(None, &hearing.reviews)?;
        let refutation = hearing.refutation();
        match hearing.failure.as_ref().filter(|_| refutation.is_none()) {
            Some(Answer::Fault(fault)) => {
                self.backoff.fault(&judge.executor, fault, began, Instant::now());
                self.notice(format!("the last review gave no verdict ({fault})"));
                return Ok(Reviewed::NotYet);
            }
            Some(Answer::OverBudget) => return Ok(Reviewed::Stopped(self.out_of_money())),
            Some(_) => return Err(Error::interrupted()),
            None => self.backoff.clear(&judge.executor),
        }

        let mut follow_ups = hearing.follow_ups();
        follow_ups.extend(
            refutation
                .filter(|signed| signed.review.new_followup_nodes.is_empty())
                .map(as_follow_up),
        );
        let added = self.workspace.follow_up(&follow_ups)?;
        added
            .iter()
            .for_each(|id| self.report(&Report::new(id, "added", "the last review asked for it")));
        Ok(match refutation {
            Some(Signed { review, .. }) => {
                let why = format!(
                    "not sealed: the last review refuted the whole: {}",
                    text::clip(&review.reasoning, 300)
                );
                let next = if added.is_empty() {
                    "read REVIEW.md; if you disagree, `topo seal`"
                } else {
                    ""
                };
                Reviewed::Stopped(Stop::new(Ending::Stuck, why, next))
            }
            None => {
                self.reviewed = Some(self.landings);
                if added.is_empty() { Reviewed::Passed } else { Reviewed::NotYet }
            }
        })
    }

    fn hear(&mut self, snapshot: &Snapshot, judge: &Hand, rigour: Rigour) -> Result<Hearing> {
        let (yard, settings) = (self.tenure.yard.path(), &snapshot.topology.settings);
        let Some((survey, start)) = self.survey.as_ref().zip(self.start.as_ref()) else {
            return Err(Error::interrupted());
        };
        let (before, diff) = self.workspace.whole_change(survey, start, yard)?;
        let line = |node: &Node| {
            format!(
                "{}{}: {}",
                node.id,
                if node.status == Status::Killed { " (killed)" } else { "" },
                node.title
            )
        };
        let nodes = prose(text::join(snapshot.topology.nodes.iter().map(line), "\n"));
        let goal = prose(
            self.workspace
                .read_goal()
                .or(settings.get(Setting::Arc).map(String::from))
                .unwrap_or_default(),
        );
        let goal = format!("{goal}\n\n{}", criteria(snapshot.topology.criteria.iter()));
        let gate = settings.get(Setting::Verify).map(|gate| (gate, settings.timeout().duration()));
        let case = Case {
            subject: Subject::Whole(&goal, &nodes),
            before: &before,
            diff: &diff,
            setup: settings.get(Setting::Setup),
            gate,
        };

        let share = self.purse.share(1);
        let shift =
            Shift::new(self.shop, None, 1, share, new_log(&self.workspace.log_of("_review")).ok());
        let hearing = review::hear(&shift, judge, rigour, &case, &yard.join("whole"));
        let spent = shift.spent();
        self.purse.settle(&spent, share, spent.cost.unwrap_or_default(), false);
        Ok(hearing)
    }
}

/// A refutation that names no work is itself the work.
fn as_follow_up(Signed { review, .. }: &Signed) -> FollowUp {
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

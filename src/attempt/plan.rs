//! One attempt as a run has planned it: what it is for, who does it, and what they are told.

use std::sync::Arc;

use askama::Template;

use super::started::StartedAttempt;
use crate::agent::{ExecutorConfig, GIVE_UP, PromptInput, Stages, path_list};
use crate::judge::Advice;
use crate::model::markdown::fenced;
use crate::model::{Dollars, Node, Topology};
use crate::policy::capability::Capability;

/// Who does an errand, and who judges it.
#[derive(Clone)]
pub struct Assignment {
    pub worker: ExecutorConfig,
    pub judge_config: ExecutorConfig,
    pub stages: Stages,
    pub capabilities: Vec<(String, Capability)>,
}

pub struct Attempt {
    pub started: StartedAttempt,
    pub kind: AttemptKind,
    pub task: PromptInput,
    /// The whole graph, as it was then.
    pub graph: Arc<Topology>,
    pub assignment: Assignment,
    pub share: Option<Dollars>,
    /// The commit to start from. Work in place has none.
    pub base: Option<String>,
}

pub enum AttemptKind {
    Work(WorkInput),
    Score,
    Repair,
}

#[derive(Default)]
pub struct WorkInput {
    /// What the gate has just shown.
    pub gate_is_green: bool,
    pub gate_says: String,
    /// Why the last attempt would not merge, if that is what became of it.
    pub conflict: Option<String>,
    /// The plan that was scored, which is therefore the one to follow.
    pub plan: Option<String>,
    /// What was gathered for an earlier attempt, and is not paid for again.
    pub advice: Option<Advice>,
    /// See [`WorkInput::InPlace`](crate::workspace::Work::InPlace).
    pub fingerprint: Option<String>,
}

#[derive(Template)]
#[template(path = "prompts/do.md")]
pub struct WorkPrompt<'a> {
    pub task: &'a PromptInput,
    pub work: &'a WorkInput,
    pub plan: Option<&'a str>,
    pub advice: &'a Advice,
    pub guidance: String,
    pub is_agent: bool,
}

impl Attempt {
    pub fn node(&self) -> &Node {
        &self.task.node
    }

    /// Whoever has the main part in it.
    pub fn config(&self) -> &ExecutorConfig {
        match self.kind {
            AttemptKind::Work(_) => &self.assignment.worker,
            AttemptKind::Score | AttemptKind::Repair => &self.assignment.judge_config,
        }
    }
}

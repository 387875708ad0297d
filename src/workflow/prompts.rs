//! What a run would tell each agent of a node, for an orchestrator that starts the agents itself.

use askama::Template;

use super::reviews::review_checkout;
use crate::agent::{
    Executor, ExecutorConfig, ExecutorOptions, NodeExecutors, PromptInput, StageFlags, Stages,
    guidance,
};
use crate::attempt::{WorkInput, WorkPrompt};
use crate::edit::CheckedReview;
use crate::event::Stage;
use crate::judge::{EvidenceSources, MapPrompt, ReviewPrompt, ReviewResults, check, lenses};
use crate::model::{Client, Colour, Node, Persona};
use crate::policy::capability::Registry;
use crate::workspace::{Error, Result, Snapshot, Workspace};

/// A node's briefs, and who a run would give them to.
pub struct NodePrompts {
    task: PromptInput,
    node_executors: NodeExecutors,
}

impl NodePrompts {
    pub fn new(
        workspace: &Workspace,
        snapshot: &Snapshot,
        registry: &Registry,
        node: &Node,
        stage_flags: StageFlags,
    ) -> Result<Self> {
        let node_executors = NodeExecutors::of(
            node,
            &snapshot.topology,
            registry,
            &ExecutorOptions::default(),
            stage_flags,
        )?;
        Ok(Self { task: PromptInput::new(workspace, snapshot, node), node_executors })
    }

    /// `None` if the node is for another executor.
    pub fn claude(&self) -> Option<&(ExecutorConfig, Stages)> {
        self.node_executors.workers.iter().find(|(config, _)| is_claude(config))
    }

    pub fn judge_model(&self, stage: Stage) -> Option<&str> {
        self.node_executors.judges.iter().find(|config| is_claude(config))?.model(stage)
    }

    /// The gate is taken to have the colour that it should have before the work.
    pub fn work(&self) -> Result<String> {
        let work = WorkInput {
            gate_is_green: self.task.node.colour_before_work() == Colour::Green,
            gate_says: String::new(),
            conflict: None,
            plan: None,
            advice: None,
            fingerprint: None,
        };
        let effort = self.node_executors.workers.first().and_then(|(config, _)| config.effort);
        let guidance = guidance(effort, &self.node_executors.capabilities);
        let task = &self.task;
        Ok(WorkPrompt {
            task,
            work: &work,
            plan: None,
            advice: &Vec::new(),
            guidance,
            is_agent: true,
        }
        .render()?)
    }

    pub fn map(&self) -> Result<String> {
        Ok(MapPrompt { task: &self.task }.render()?)
    }

    /// Each reviewer's lens and brief. `diff` stands where the change would.
    pub fn reviews(&self, stages: Stages, diff: &str) -> Result<Vec<(&'static str, String)>> {
        let grader = (stages.persona == Persona::Layered).then_some("grader");
        let all = lenses(stages).into_iter().chain(grader).filter(|_| stages.reviewers > 0);
        let task = Some(&self.task);
        all.map(|lens| {
            Ok((
                lens,
                ReviewPrompt { lens, task, goal: "", nodes: "", earlier: "", diff }.render()?,
            ))
        })
        .collect()
    }

    /// Checks a review of the work in `node`'s checkout as a run would, and has it recorded.
    pub fn record_review(
        workspace: &Workspace,
        snapshot: &Snapshot,
        node: &Node,
        checked: CheckedReview,
    ) -> Result<()> {
        let (git, task) =
            (snapshot.require_git("read work")?, PromptInput::new(workspace, snapshot, node));
        review_checkout(workspace, &git, node, |commits| {
            check(checked, &EvidenceSources { git: &git, commits, texts: task.texts() })
                .map_err(|problem| Error::refused(problem, "have the reviewer answer again"))
        })
    }

    /// What the reviewers said, for the grader to read.
    pub fn digest(reviews: Vec<CheckedReview>) -> String {
        ReviewResults { reviews, failure: None }.digest(|_| true)
    }
}

fn is_claude(config: &ExecutorConfig) -> bool {
    config.executor == Executor::Client(Client::Claude)
}

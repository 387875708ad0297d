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
    executors: NodeExecutors,
}

impl NodePrompts {
    pub fn new(
        workspace: &Workspace,
        snapshot: &Snapshot,
        registry: &Registry,
        node: &Node,
        flags: StageFlags,
    ) -> Result<Self> {
        let options = ExecutorOptions::default();
        let executors = NodeExecutors::of(node, &snapshot.topology, registry, &options, flags)?;
        Ok(Self { task: PromptInput::new(workspace, snapshot, node), executors })
    }

    /// `None` if the node is for another executor.
    pub fn claude(&self) -> Option<&(ExecutorConfig, Stages)> {
        self.executors.workers.iter().find(|(config, _)| is_claude(config))
    }

    pub fn judge_model(&self, stage: Stage) -> Option<&str> {
        self.executors.judges.iter().find(|config| is_claude(config))?.model(stage)
    }

    /// The gate is taken to have the colour that it should have before the work.
    pub fn work(&self) -> Result<String> {
        let gate_is_green = self.task.node.colour_before_work() == Colour::Green;
        let work = &WorkInput { gate_is_green, ..WorkInput::default() };
        let effort = self.executors.workers.first().and_then(|(config, _)| config.effort);
        let guidance = guidance(effort, &self.executors.capabilities);
        let (task, advice) = (&self.task, &Vec::new());
        Ok(WorkPrompt { task, work, plan: None, advice, guidance, is_agent: true }.render()?)
    }

    pub fn map(&self) -> Result<String> {
        Ok(MapPrompt { task: &self.task }.render()?)
    }

    /// Each reviewer's lens and brief. `diff` stands where the change would.
    pub fn reviews(&self, stages: Stages, diff: &str) -> Result<Vec<(&'static str, String)>> {
        let grader = (stages.persona == Persona::Layered).then_some("grader");
        let all = lenses(stages).into_iter().chain(grader).filter(|_| stages.reviewers > 0);
        let task = Some(&self.task);
        let prompt = |lens| ReviewPrompt { lens, task, goal: "", nodes: "", earlier: "", diff };
        all.map(|lens| Ok((lens, prompt(lens).render()?))).collect()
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

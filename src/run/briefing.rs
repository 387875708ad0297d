//! What a run would tell each agent of a node, for an orchestrator that starts the agents itself.

use askama::Template;

use super::attempt::{ToDo, Work};
use super::dossier::{Dossier, manner};
use super::executor::Executor;
use super::judgement::evidence::Sources;
use super::judgement::map::ToMap;
use super::judgement::review::{Hearing, ToReview, check, lenses};
use super::{Crew, Hand, Hiring, Options, Rigour, Scrutiny, Stage};
use crate::model::{Client, Colour, Node, Persona};
use crate::policy::capability::Registry;
use crate::workspace::{Error, Result, Signed, Snapshot, Workspace};

/// A node's briefs, and who a run would give them to.
pub struct Briefing {
    task: Dossier,
    crew: Crew,
}

impl Briefing {
    pub fn new(
        workspace: &Workspace,
        snapshot: &Snapshot,
        registry: &Registry,
        node: &Node,
        scrutiny: Scrutiny,
    ) -> Result<Self> {
        let options = Options {
            hiring: Hiring::default(),
            scrutiny,
            jobs: None,
            nodes: Vec::new(),
            emit: None,
            isolation: None,
            yes: false,
        };
        let crew = Crew::of(node, &snapshot.topology, registry, &options)?;
        Ok(Self { task: Dossier::new(workspace, snapshot, node), crew })
    }

    /// `None` if the node is for another executor.
    pub fn claude(&self) -> Option<&(Hand, Rigour)> {
        self.crew.doers.iter().find(|(hand, _)| is_claude(hand))
    }

    pub fn judge_model(&self, stage: Stage) -> Option<&str> {
        self.crew.judges.iter().find(|hand| is_claude(hand))?.model(stage)
    }

    /// The gate is taken to have the colour that it should have before the work.
    pub fn work(&self) -> Result<String> {
        let work = Work {
            gate_is_green: self.task.node.colour_before_work() == Colour::Green,
            gate_says: String::new(),
            conflict: None,
            plan: None,
            advice: None,
            fingerprint: None,
        };
        let effort = self.crew.doers.first().and_then(|(hand, _)| hand.effort);
        let manner = manner(effort, &self.crew.capabilities);
        let task = &self.task;
        Ok(ToDo { task, work: &work, plan: None, advice: &Vec::new(), manner, is_agent: true }
            .render()?)
    }

    pub fn map(&self) -> Result<String> {
        Ok(ToMap { task: &self.task }.render()?)
    }

    /// Each reviewer's lens and brief. `diff` stands where the change would.
    pub fn reviews(&self, rigour: Rigour, diff: &str) -> Result<Vec<(&'static str, String)>> {
        let grader = (rigour.persona == Persona::Layered).then_some("grader");
        let all = lenses(rigour).into_iter().chain(grader).filter(|_| rigour.reviewers > 0);
        let task = Some(&self.task);
        all.map(|lens| {
            Ok((lens, ToReview { lens, task, goal: "", nodes: "", earlier: "", diff }.render()?))
        })
        .collect()
    }

    /// Checks a review of the work in `node`'s checkout as a run would, and has it recorded.
    pub fn admit(
        workspace: &Workspace,
        snapshot: &Snapshot,
        node: &Node,
        signed: Signed,
    ) -> Result<()> {
        let (site, task) =
            (snapshot.site_to("read work")?, Dossier::new(workspace, snapshot, node));
        workspace.review_checkout(&site, node, |commits| {
            check(signed, &Sources { site: &site, commits, texts: task.texts() })
                .map_err(|problem| Error::refused(problem, "have the reviewer answer again"))
        })
    }

    /// What the reviewers said, for the grader to read.
    pub fn digest(reviews: Vec<Signed>) -> String {
        Hearing { reviews, failure: None }.digest(|_| true)
    }
}

fn is_claude(hand: &Hand) -> bool {
    hand.executor == Executor::Client(Client::Claude)
}

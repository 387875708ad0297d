//! Plans who does each node and where, and refuses a run that cannot work before it starts.

use std::collections::HashSet;
use std::path::Path;

use super::RunOptions;
use crate::agent::{self, Executor, ExecutorConfig, ExecutorQuery, NodeExecutors, Stages};
use crate::checkout::{CheckoutChoice, no_sandbox};
use crate::event::RunStart;
use crate::judge::review;
use crate::landing;
use crate::model::{Client, GateIn, Id, Isolation, Kind, Node, Setting, Topology};
use crate::policy::capability::Registry;
use crate::query::check_live;
use crate::system::Launcher;
use crate::workspace::{Error, GitWorkdir, Result, Snapshot, Workspace, registry};

const DEFAULT_JOBS: usize = 4;

type Reviewers = (Vec<ExecutorConfig>, Stages);

pub struct RunPlan {
    pub jobs: usize,
    pub gate_jobs: usize,
    /// The branch that the job runs on, if it has one of its own.
    pub branch: Option<String>,
    /// `None` if attempts work in place.
    pub git: Option<GitWorkdir>,
    /// The nodes to work on, or `None` for the whole graph.
    pub shard: Option<Vec<Id>>,
    /// The nodes that are not done and may need a worker, wave by wave.
    pub waves: Vec<Vec<(Id, NodeExecutors)>>,
    /// The possible judges and the stages of the last review, if there will be one.
    pub last_review: Option<Reviewers>,
    registry: Registry,
    /// The executors that the run is certain to need.
    needed: HashSet<Executor>,
}

impl RunPlan {
    pub fn new(workspace: &Workspace, snapshot: &Snapshot, options: &RunOptions) -> Result<Self> {
        let git = git(snapshot, options)?;
        if git.is_none() && options.checkouts.gate_in == Some(GateIn::Checkout) {
            let why = "work in place has its gates run in place";
            return Err(Error::usage(why, "leave out --gate-in checkout, or work in worktrees"));
        }
        if git.is_none() && options.strength {
            let why = "work in place leaves no diff to take back";
            return Err(Error::usage(why, "leave out --strength, or work in worktrees"));
        }
        let topology = &snapshot.topology;
        if options.checkouts.has_sandbox(&topology.settings) {
            if git.is_none() {
                return Err(no_sandbox(
                    "the work is done in place",
                    "work in worktrees of a git repository",
                ));
            } else if let Some(Node { id, .. }) =
                topology.live_nodes().find(|it| it.gate_needs_tree())
            {
                let why = format!("the gate of {id} runs in your tree");
                return Err(no_sandbox(
                    &why,
                    &format!("`topo set {id} --gate-in ''` lets it run in a checkout"),
                ));
            }
        }
        let cap = topology.settings.count(Setting::MaxParallel).map_or(usize::MAX, |n| n as usize);
        let usual = topology.effort(None).map_or(DEFAULT_JOBS, |effort| effort.defaults().jobs);
        let jobs = options.jobs.unwrap_or(if git.is_some() { usual.min(cap) } else { 1 });
        let gate_jobs = options.gate_jobs.unwrap_or(jobs).min(cap).max(1);
        let shard =
            (!options.nodes.is_empty()).then(|| snapshot.find_all(&options.nodes)).transpose()?;
        shard.iter().flatten().try_for_each(|&at| check_live(snapshot.node(at)))?;
        let shard = shard.map(|nodes| snapshot.ids(nodes));
        let branch = workspace.branch_job().map(|job| job.record.name.clone());
        let registry = registry(Some(workspace))?;
        let (waves, last_review, needed) = Default::default();
        let mut plan =
            Self { jobs, gate_jobs, branch, git, shard, waves, last_review, registry, needed };

        let assessment = snapshot.assess(&mut snapshot.keys())?;
        for wave in snapshot.dag.waves(topology) {
            let mut nodes = Vec::new();
            for (node, assessed) in wave.into_iter().map(|at| (snapshot.node(at), assessment[at])) {
                let is_open = assessed.remains() && !node.is_killed_or_blocked();
                if !plan.wants(&node.id) || !is_open || node.command().is_none() {
                    continue;
                }
                // A check, or a node that is only stale, needs a worker only if its gate fails.
                let is_work =
                    node.kind == Kind::Task && !assessed.needs_recheck && !assessed.receipt_matches;
                let executors = match plan.executors(node, topology, options) {
                    Err(_) if !is_work => continue,
                    executors => executors?,
                };
                if is_work {
                    plan.needed.extend(executors.needed().map(|config| config.executor.clone()));
                }
                nodes.push((node.id.clone(), executors));
            }
            plan.waves.extend((!nodes.is_empty()).then_some(nodes));
        }
        if plan.shard.is_none() && !snapshot.is_sealed(&assessment, &mut snapshot.keys())? {
            plan.last_review = plan.last_review(topology, options)?;
            let judges = plan.last_review.iter().flat_map(|(judges, _)| judges);
            plan.needed.extend(judges.map(|judge| judge.executor.clone()));
        }
        let has_cost = plan.needed.iter().any(Executor::reports_cost);
        if options.executors.max_cost.is_some() && !plan.needed.is_empty() && !has_cost {
            return Err(agent::no_cost("each node's own command"));
        }
        Ok(plan)
    }

    pub(super) fn executors(
        &self,
        node: &Node,
        topology: &Topology,
        options: &RunOptions,
    ) -> Result<NodeExecutors> {
        NodeExecutors::of(node, topology, &self.registry, &options.executors, options.stage_flags)
    }

    /// Plans the last review. An agent does it if the job uses agents; a command only on a flag.
    fn last_review(&self, topology: &Topology, options: &RunOptions) -> Result<Option<Reviewers>> {
        let RunOptions { executors, stage_flags, .. } = options;
        let is_named = executors.names_any() || topology.settings.get(Setting::Executor).is_some();
        let is_asked = stage_flags.reviewers.is_some() || stage_flags.persona.is_some();
        let attempts = topology.nodes.iter().flat_map(Node::attempts).filter(|it| it.was_run());
        let worked: Vec<_> =
            attempts.filter_map(|it| Client::from_word(it.agent.as_deref()?)).collect();
        let is_used =
            |it: &&Client| worked.contains(it) || self.needed.contains(&Executor::Client(**it));
        let mut used = Client::ALL.iter().filter(is_used).copied().map(Executor::Client).peekable();

        let query = ExecutorQuery::of(topology, None);
        let mut judges = match is_named || (is_asked && used.peek().is_none()) {
            true => executors.judges(&query)?,
            false => used.map(|executor| executors.config(executor, &query)).collect(),
        };
        judges.retain(|judge| {
            stage_flags.reviewers != Some(0) && (is_asked || judge.executor.is_agent())
        });
        executors.check_cost(&judges)?;
        let stages = judges.first().map(|judge| Stages::of(&judge.executor, &query, *stage_flags));
        Ok(stages.map(|stages| (judges, Stages { reviewers: stages.reviewers.max(1), ..stages })))
    }

    /// Fails if an executor is not installed, or the repository cannot take work.
    pub fn check_can_start(&self) -> Result<()> {
        self.needed.iter().try_for_each(Executor::check_installed)?;
        self.git.iter().try_for_each(|git| landing::check_can_take_work(&git.repository))
    }

    /// Chooses the kind of checkout. With work in place, only judges get one.
    pub fn choose_checkouts(
        &self,
        launcher: &Launcher,
        snapshot: &Snapshot,
        options: &RunOptions,
        temp_root: &Path,
    ) -> Result<CheckoutChoice> {
        let top = snapshot.git().map_or(snapshot.workdir()?.to_owned(), |git| git.repository.top);
        CheckoutChoice::new(
            launcher,
            options.checkouts,
            &snapshot.topology.settings,
            &top,
            temp_root,
        )
    }

    pub fn describe(&self, choice: &CheckoutChoice) -> RunStart {
        let choice = self.git.as_ref().map(|_| choice);
        RunStart {
            jobs: self.jobs,
            gate_jobs: self.gate_jobs,
            branch: self.branch.clone(),
            max_cost: None,
            isolation: if choice.is_some() { Isolation::Worktree } else { Isolation::None },
            checkout: choice.map(CheckoutChoice::kind),
            gate_in: choice.map_or(GateIn::Tree, |choice| choice.gate_in),
            sandbox: choice.is_some_and(CheckoutChoice::is_sandboxed),
            why: choice.map(|choice| choice.explanation.clone()),
        }
    }

    /// How many attempts are expected to run at once.
    pub(super) fn width(&self) -> usize {
        self.waves.iter().map(Vec::len).max().unwrap_or(0).min(self.jobs)
    }

    /// How many checkouts the workers, their reviewers and the gates are expected to need at once.
    pub(super) fn most_checkouts(&self, choice: &CheckoutChoice) -> usize {
        let reviewers =
            |stages: &Stages| if stages.reviewers > 0 { review::lenses(*stages).len() } else { 0 };
        let workers = self.waves.iter().flatten().flat_map(|(_, executors)| &executors.workers);
        let each = workers.map(|(_, stages)| reviewers(stages)).max().unwrap_or(0);
        let working = self.width() * (each + usize::from(self.git.is_some()));
        let last = self.last_review.as_ref().map_or(0, |(_, stages)| reviewers(stages));
        let gating =
            if choice.gate_in == GateIn::Checkout { self.gate_jobs.min(self.width()) } else { 0 };
        (working + gating).max(last).max(1)
    }

    pub fn wants(&self, id: &Id) -> bool {
        self.shard.as_ref().is_none_or(|shard| shard.contains(id))
    }
}

fn git(snapshot: &Snapshot, options: &RunOptions) -> Result<Option<GitWorkdir>> {
    snapshot.workdir()?;
    let git = match (options.isolation, &options.emit) {
        (Some(Isolation::None), Some(_)) => {
            let why = "work in place leaves no diffs to emit";
            return Err(Error::usage(why, "leave out --isolation none"));
        }
        (Some(Isolation::None), None) => return Ok(None),
        (Some(Isolation::Worktree), _) => snapshot.require_git("make worktrees")?,
        (None, Some(_)) => snapshot.require_git("write diffs")?,
        (None, None) => match snapshot.git() {
            Some(git) => git,
            None => return Ok(None),
        },
    };
    Ok(Some(git))
}

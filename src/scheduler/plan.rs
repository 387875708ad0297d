//! Who will do each node, and where. Whatever can be refused is refused here, before anything starts.

use std::collections::HashSet;

use super::RunOptions;
use crate::agent::{self, Executor, ExecutorConfig, ExecutorQuery, NodeExecutors, Stages};
use crate::model::{Client, Id, Isolation, Kind, Node, Setting, Topology};
use crate::policy::capability::Registry;
use crate::query::check_live;
use crate::workspace::{Error, GitWorkdir, Result, Snapshot, Workspace, registry};

const DEFAULT_JOBS: usize = 4;

pub struct RunPlan {
    pub jobs: usize,
    /// `None` if attempts work in place.
    pub git: Option<GitWorkdir>,
    /// `None` for the whole graph.
    pub shard: Option<Vec<Id>>,
    /// The nodes that are not done and may need a worker, wave by wave.
    pub waves: Vec<Vec<(Id, NodeExecutors)>>,
    /// Who may do the last review, and how, if there is to be one.
    pub last_review: Option<(Vec<ExecutorConfig>, Stages)>,
    pub registry: Registry,
    /// The executors that will be needed for certain.
    needed: HashSet<Executor>,
}

impl RunPlan {
    pub fn new(workspace: &Workspace, snapshot: &Snapshot, options: &RunOptions) -> Result<Self> {
        let git = git(snapshot, options)?;
        let cap = snapshot
            .topology
            .settings
            .count(Setting::MaxParallel)
            .map_or(usize::MAX, |cap| cap as usize);
        let usual =
            snapshot.topology.effort(None).map_or(DEFAULT_JOBS, |effort| effort.defaults().jobs);
        let jobs = options.jobs.unwrap_or(if git.is_some() { usual.min(cap) } else { 1 });
        let shard =
            (!options.nodes.is_empty()).then(|| snapshot.find_all(&options.nodes)).transpose()?;
        shard.iter().flatten().try_for_each(|&at| check_live(snapshot.node(at)))?;
        let shard = shard.map(|nodes| snapshot.ids(nodes));
        let mut plan = Self {
            jobs,
            git,
            shard,
            waves: Vec::new(),
            last_review: None,
            registry: registry(Some(workspace))?,
            needed: HashSet::new(),
        };

        let assessment = snapshot.assess(&mut snapshot.keys())?;
        for wave in snapshot.dag.waves(&snapshot.topology) {
            let mut executors_by_node = Vec::new();
            for (node, assessed) in wave.into_iter().map(|at| (snapshot.node(at), assessment[at])) {
                if plan.wants(&node.id)
                    && assessed.remains()
                    && !node.is_killed_or_blocked()
                    && node.command().is_some()
                {
                    let node_executors = NodeExecutors::of(
                        node,
                        &snapshot.topology,
                        &plan.registry,
                        &options.executors,
                        options.stage_flags,
                    );
                    // A check, or a node that is only stale, needs a worker only if its gate is red.
                    let is_work = node.kind == Kind::Task
                        && !assessed.needs_recheck
                        && !assessed.receipt_matches;
                    let Some(node_executors) =
                        (if is_work { Some(node_executors?) } else { node_executors.ok() })
                    else {
                        continue;
                    };
                    plan.needed.extend(
                        node_executors
                            .needed()
                            .filter(|_| is_work)
                            .map(|config| config.executor.clone()),
                    );
                    executors_by_node.push((node.id.clone(), node_executors));
                }
            }
            plan.waves.extend((!executors_by_node.is_empty()).then_some(executors_by_node));
        }
        if plan.shard.is_none() && !snapshot.is_sealed(&assessment, &mut snapshot.keys())? {
            plan.last_review = plan.last_review(&snapshot.topology, options)?;
            plan.needed.extend(
                plan.last_review
                    .iter()
                    .flat_map(|(judges, _)| judges)
                    .map(|config| config.executor.clone()),
            );
        }
        if options.executors.max_cost.is_some()
            && !plan.needed.is_empty()
            && !plan.needed.iter().any(Executor::reports_cost)
        {
            return Err(agent::no_cost("each node's own command"));
        }
        Ok(plan)
    }

    /// Where agents have a hand in the job, one of them reads the whole. A command does if a flag asks.
    fn last_review(
        &self,
        topology: &Topology,
        RunOptions { executors, stage_flags, .. }: &RunOptions,
    ) -> Result<Option<(Vec<ExecutorConfig>, Stages)>> {
        let is_named = !executors.clients.is_empty()
            || !executors.commands.is_empty()
            || topology.settings.get(Setting::Executor).is_some();
        let is_asked = stage_flags.reviewers.is_some() || stage_flags.persona.is_some();
        let attempts =
            topology.nodes.iter().flat_map(Node::attempts).filter(|attempt| attempt.was_run());
        let mut worked: Vec<_> =
            attempts.filter_map(|attempt| Client::from_word(attempt.agent.as_deref()?)).collect();
        worked.extend(
            Client::ALL.iter().filter(|&&client| self.needed.contains(&Executor::Client(client))),
        );

        let post = ExecutorQuery::of(topology, None);
        let mut judges = match is_named || (is_asked && worked.is_empty()) {
            true => executors.candidates(&post)?,
            false => Client::ALL
                .iter()
                .filter(|client| worked.contains(client))
                .map(|&client| executors.config(Executor::Client(client), &post))
                .collect(),
        };
        judges.retain(|judge_config| {
            stage_flags.reviewers != Some(0) && (is_asked || judge_config.executor.is_agent())
        });
        executors.check_cost(&judges)?;
        let stages = judges
            .first()
            .map(|judge_config| Stages::of(&judge_config.executor, &post, *stage_flags));
        Ok(stages.map(|stages| (judges, Stages { reviewers: stages.reviewers.max(1), ..stages })))
    }

    pub fn check_installed(&self) -> Result<()> {
        self.needed.iter().try_for_each(Executor::check_installed)
    }

    pub fn isolation(&self) -> Isolation {
        if self.git.is_some() { Isolation::Worktree } else { Isolation::None }
    }

    pub fn wants(&self, id: &Id) -> bool {
        self.shard.as_ref().is_none_or(|shard| shard.contains(id))
    }
}

fn git(snapshot: &Snapshot, options: &RunOptions) -> Result<Option<GitWorkdir>> {
    snapshot.workdir()?;
    let git = match (options.isolation, &options.emit) {
        (Some(Isolation::None), Some(_)) => {
            return Err(Error::usage(
                "work in place leaves no diffs to emit",
                "leave out --isolation none",
            ));
        }
        (Some(Isolation::None), None) => return Ok(None),
        (Some(Isolation::Worktree), _) => snapshot.require_git("make worktrees")?,
        (None, Some(_)) => snapshot.require_git("write diffs")?,
        (None, None) => match snapshot.git() {
            Some(git) => git,
            None => return Ok(None),
        },
    };
    git.refuse_submodules("work in place with --isolation none").map(|()| Some(git))
}
